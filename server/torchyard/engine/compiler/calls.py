"""What a traced call is given, and what it writes."""

from collections.abc import Iterator
from typing import Any

from torch.fx import Node
from torch.utils._pytree import tree_leaves


def arguments_of(node: Node) -> dict[str, Any]:
    names = [argument.name for argument in node.target._schema.arguments]  # type: ignore[union-attr]
    return dict(zip(names, node.args, strict=False)) | dict(node.kwargs)


def written_by(node: Node) -> Iterator[Node]:
    if node.op == "call_function" and (schema := getattr(node.target, "_schema", None)):
        given = arguments_of(node)
        for argument in schema.arguments:
            # Batch normalisation changes its statistics, though its schema does not say so.
            in_secret = argument.name.startswith("running_") and "backward" not in schema.name
            if argument.is_write or (in_secret and given.get("training", True)):
                yield from (it for it in tree_leaves(given.get(argument.name)) if isinstance(it, Node))
