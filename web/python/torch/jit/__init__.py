"""`torch.jit`. Nothing is compiled: what is scripted or traced runs as plain Python, until it is saved."""

import copy
import functools
from typing import Any, Final

from torch import nn
from torch._jit_internal import export, is_scripting, is_tracing, unchanged, unused
from torch._refusals import refused, unavailable
from torch.jit import annotations
from torch.jit._saving import save_scripted
from torch.jit._trace import TracedModule, trace, trace_module

from torchyard_client.exporting.files import sharing_copy

script_method = script_if_tracing = _script_if_tracing = _overload = _overload_method = interface = unchanged


class ScriptModule(nn.Module):
    pass


class RecursiveScriptModule(ScriptModule):
    pass


class ScriptFunction:
    pass


class Future:
    """Only ever an annotation."""


def script(obj: Any, *args: Any, example_inputs: Any = None, **kwargs: Any) -> Any:
    if not isinstance(obj, nn.Module) or isinstance(obj, TracedModule):
        return obj
    given = example_inputs.get(obj, ()) if isinstance(example_inputs, dict) else example_inputs or ()
    scripted = sharing_copy(obj)
    vars(scripted)["save"] = functools.partial(
        save_scripted, scripted, id(obj), [(each, {}) for each in given]
    )
    return scripted


def save(m: Any, f: Any, _extra_files: Any = None) -> None:
    if not (isinstance(m, TracedModule) or "save" in vars(m)):
        raise RuntimeError(
            "torch.jit.save takes what torch.jit.trace gives, or a module that torch.jit.script gives, "
            f"not a {type(m).__name__}"
        )
    m.save(f, _extra_files)


load = refused(
    "torch.jit.load", "such a file is code, and no user's code runs on the server. Load it in native PyTorch"
)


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


__all__ = ["Final", "annotations", "export", "is_scripting", "is_tracing", "trace", "trace_module", "unused"]
