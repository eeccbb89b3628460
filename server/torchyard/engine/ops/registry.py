"""The table of operations. Each layer of the engine enters its own when it is imported."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from torchyard.engine.ops import allowlist
from torchyard.wire import catalog

Function = TypeVar("Function", bound=Callable[..., Any])

_NO_LASTING_EFFECT = allowlist.words(
    "alias clear_autocast_cache clear_grads from_bytes from_list make_leaf require"
)


@dataclass(frozen=True)
class Operation:
    name: str
    function: Callable[..., Any]
    stem: str = ""  # what `traits` calls it; empty for one of our own
    flags: int = 0
    in_place: bool = False
    writes_all: bool = False
    takes_context: bool = False  # its first argument is the run's `Context`
    doc: str | None = None

    @property
    def waits_for_checks(self) -> bool:
        """On a GPU. PyTorch's operations shield what they write from a failed check, and most of ours cannot."""
        return not (self.stem or self.name in _NO_LASTING_EFFECT)


OPERATIONS: dict[str, Operation] = {}


def intrinsic(function: Function, flags: int = 0) -> Function:
    """Allow a function of ours under its own name. One whose first parameter is `context` is given it.

    A name that ends in `_` says that it may write to its first argument.
    """
    name = function.__name__
    OPERATIONS[name] = Operation(
        name,
        function,
        flags=catalog.ANY_DEVICES | flags,
        in_place=name.endswith("_"),
        takes_context=function.__code__.co_varnames[:1] == ("context",),
    )
    return function
