from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])


class Intrinsic(NamedTuple):
    function: Callable[..., Any]
    takes_context: bool
    flags: int


INTRINSICS: dict[str, Intrinsic] = {}


def intrinsic(function: Function, flags: int = 0) -> Function:
    """Allow a function of ours under its own name. One whose first parameter is `context` is given it.

    A name that ends in `_` says that it may write to its first argument.
    """
    takes_context = function.__code__.co_varnames[:1] == ("context",)
    INTRINSICS[function.__name__] = Intrinsic(function, takes_context, flags)
    return function
