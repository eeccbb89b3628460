"""`torch.jit`. Scripting and tracing give back their argument, which runs as plain Python."""

from typing import Any, Final

from torch import nn
from torch._jit_internal import export, is_scripting, unchanged, unused
from torch._refusals import unavailable

script_method = script_if_tracing = unchanged
is_tracing = is_scripting


class ScriptModule(nn.Module):
    pass


class RecursiveScriptModule(ScriptModule):
    pass


class ScriptFunction:
    pass


def script(obj: Any, *args: Any, **kwargs: Any) -> Any:
    return obj


trace = trace_module = freeze = optimize_for_inference = script


def ignore(drop: Any = False, **kwargs: Any) -> Any:
    return drop if callable(drop) else unchanged


def annotate(the_type: Any, the_value: Any) -> Any:
    return the_value


def __getattr__(name: str) -> Any:
    raise unavailable(f"torch.jit.{name}")


__all__ = ["Final", "export", "is_scripting", "unused"]
