"""Dispatch modes and wrapper subclasses work beneath autograd, on the engine, so a script has none."""

from typing import Any

from torch._refusals import refused_class

TorchDispatchMode = refused_class(f"{__name__}.TorchDispatchMode", "use torch.overrides.TorchFunctionMode")


def is_traceable_wrapper_subclass(tensor: Any) -> bool:
    return False


def _get_current_dispatch_mode_stack() -> list[Any]:
    return []
