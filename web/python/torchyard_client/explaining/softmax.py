"""Notices probabilities that are given to `cross_entropy`, which takes logits."""

import functools
from collections.abc import Callable
from typing import Any

from torchyard_client.core.handle import Handle, Node
from torchyard_client.core.internals import node_of
from torchyard_client.interpreter.origins import users_line
from torchyard_client.transport.notices import notices, place

REARRANGING = frozenset(
    f"{name}Backward0"
    for name in (
        "Alias", "Clone", "Expand", "Permute", "ReshapeAlias", "Select", "Slice", "Squeeze", "T", "ToCopy",
        "Transpose", "UnsafeView", "Unsqueeze", "View",
    )
) | {"SqueezeBackward1"}  # fmt: skip
"""The nodes of operations that leave the values as they are."""


def _is_softmax(node: Node | None) -> bool:
    while node is not None and node.source.name in REARRANGING and node.parents:
        node = node.parents[0]
    return node is not None and node.source.name == "SoftmaxBackward0"


def watching(cross_entropy: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(cross_entropy)
    def watched(scores: Any, *args: Any, **kwargs: Any) -> Any:
        if isinstance(scores, Handle) and _is_softmax(node_of(scores)) and notices.wants("softmax"):
            line = users_line()
            notices.once(
                "softmax",
                f"cross_entropy at {place(line)} got the result of a softmax. It applies a softmax itself, so the "
                "loss cannot fall far and learning is slow. Give it the logits.",
                line,
            )
        return cross_entropy(scores, *args, **kwargs)

    return watched
