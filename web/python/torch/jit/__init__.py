"""`torch.jit`. Nothing is compiled: what is scripted or traced runs as plain Python."""

import copy
from typing import Any, Final

from torch import nn
from torch._jit_internal import export, is_scripting, unchanged, unused
from torch._refusals import unavailable
from torch._tracing import sharing_copy, trace, trace_module
from torch.jit import annotations

script_method = script_if_tracing = _script_if_tracing = _overload = _overload_method = interface = unchanged
is_tracing = is_scripting


class ScriptModule(nn.Module):
    pass


class RecursiveScriptModule(ScriptModule):
    pass


class ScriptFunction:
    pass


class Future:
    """Only ever an annotation."""


def script(obj: Any, *args: Any, **kwargs: Any) -> Any:
    return sharing_copy(obj) if isinstance(obj, nn.Module) else obj


def freeze(mod: Any, *args: Any, **kwargs: Any) -> Any:
    if mod.training:
        raise RuntimeError(
            "Freezing is currently only implemented for modules in eval mode. "
            "Please call .eval() on your module before freezing."
        )
    return copy.deepcopy(mod).requires_grad_(False)


def optimize_for_inference(mod: Any, *args: Any, **kwargs: Any) -> Any:
    return freeze(copy.deepcopy(mod).eval())


def ignore(drop: Any = False, **kwargs: Any) -> Any:
    return drop if callable(drop) else unchanged


def annotate(the_type: Any, the_value: Any) -> Any:
    return the_value


def __getattr__(name: str) -> Any:
    raise unavailable(f"torch.jit.{name}")


__all__ = ["Final", "annotations", "export", "is_scripting", "trace", "trace_module", "unused"]
