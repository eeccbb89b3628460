"""TorchScript's markers and annotations. Nothing is scripted here, so each leaves its function as it is."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any


class _Broadcasting:
    def __getitem__(self, item: Any) -> None:
        """Only ever an annotation."""


BroadcastingList1 = BroadcastingList2 = BroadcastingList3 = _Broadcasting()
boolean_dispatched: dict[Any, Any] = {}


def is_scripting() -> bool:
    return False


_traces: list[None] = []


def is_tracing() -> bool:
    return bool(_traces)


@contextlib.contextmanager
def tracing() -> Iterator[None]:
    """Inside, a model takes the path that it would take under PyTorch's tracer."""
    from torch.backends import mha  # which imports this

    was_fast = mha.get_fastpath_enabled()
    mha.set_fastpath_enabled(False)  # which would depend on `no_grad`
    _traces.append(None)
    try:
        yield
    finally:
        _traces.pop()
        mha.set_fastpath_enabled(was_fast)


def unchanged(function: Any) -> Any:
    return function


_overload = _overload_method = _copy_to_script_wrapper = unused = export = unchanged


def boolean_dispatch(
    arg_name: str,
    arg_index: int,
    default: bool,
    if_true: Callable[..., Any],
    if_false: Callable[..., Any],
    module_name: str,
    func_name: str,
) -> Callable[..., Any]:
    def choose(*args: Any, **kwargs: Any) -> Any:
        flag = args[arg_index] if arg_index < len(args) else kwargs.get(arg_name, default)
        return (if_true if flag else if_false)(*args, **kwargs)

    choose.__name__, choose.__module__ = func_name, module_name
    choose.__doc__ = if_true.__doc__ or if_false.__doc__
    return choose
