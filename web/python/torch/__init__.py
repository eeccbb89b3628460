"""Torchyard's `torch`: PyTorch's interface, with every tensor on the server.

The functions come from the engine's allow-list. `torch.nn`, `torch.optim` and their like are PyTorch's
own code, loaded when first used.
"""

# ruff: noqa: E402, F401, F403  (this module is a namespace, filled in a set order)
import importlib as _importlib
from math import e, inf, nan, pi
from typing import Any as _Any

from torchyard_client import explaining as _explaining
from torchyard_client.core import conversion as _conversion
from torchyard_client.core import creation as _creation
from torchyard_client.core import read_only as _read_only
from torchyard_client.core import values as _values
from torchyard_client.core.catalog import CATALOG as _CATALOG
from torchyard_client.core.dispatch import functions_in as _functions_in
from torchyard_client.core.overrides import overridable as _overridable
from torchyard_client.core.tensor import Tensor

# The catalog's functions come first, so that the hand-written ones below replace their namesakes.
globals().update(_functions_in("torch", "torch"))
for _name in ("sparse_coo_tensor", "sparse_csr_tensor"):
    globals()[_name] = _read_only.taking_indices(globals()[_name])
globals().update(_values.DTYPES | _values.LAYOUTS | _values.MEMORY_FORMATS)
globals().update(
    {
        short: _values.DTYPES[name]
        for short, name in _conversion.SHORT_NAMES.items()
        if short not in ("char", "byte")
    }
)
globals().update(_conversion.legacy_types_in("torch"))

from torch import _C, _jit_internal, _utils
from torch._refusals import unavailable as _unavailable
from torch._toplevel import *
from torch.autograd.grad_mode import enable_grad, inference_mode, no_grad, set_grad_enabled
from torch.random import get_rng_state, initial_seed, manual_seed, seed, set_rng_state
from torch.torch_version import __version__

from torchyard_client.core.creation import frombuffer
from torchyard_client.core.generators import Generator, default_generator
from torchyard_client.core.printing import set_printoptions
from torchyard_client.core.values import Size, device, dtype, finfo, iinfo, layout, memory_format, qscheme
from torchyard_client.transport.errors import OutOfMemoryError

tensor, as_tensor = _overridable(_creation.tensor), _overridable(_creation.as_tensor)
asarray = _overridable(_creation.asarray)
tensor.__module__ = as_tensor.__module__ = asarray.__module__ = "torch"
newaxis = None
has_cuda, has_mps = _CATALOG["cuda"] is not None, _CATALOG["built_with"]["mps"]
# `gradcheck` and `assert_close` compare with these layouts; no tensor has them.
_mkldnn, jagged = layout("_mkldnn"), layout("jagged")
legacy_contiguous_format = _values.MEMORY_FORMATS["contiguous_format"]
_REFUSED_TYPES = {"bcomplex32", "qint8", "qint32", "quint8", "quint2x4", "quint4x2"}
globals().update({name: _values.RefusedType(name) for name in _REFUSED_TYPES.intersection(_CATALOG["names"])})

_SUBMODULES = (
    "__future__", "_VF", "_dynamo", "accelerator", "amp", "autograd", "backends", "compiler", "cpu", "cuda",
    "distributed", "distributions", "fft", "functional", "jit", "linalg", "masked", "mps", "multiprocessing", "nn",
    "optim", "overrides", "random", "return_types", "serialization", "signal", "sparse", "special",
    "storage", "_tensor", "testing", "types", "utils", "version", "xpu", "yard",
    "__config__", "_inductor", "_logging", "func", "hub", "library", "onnx", "profiler",
    "_guards", "_library", "_ops", "_prims_common", "_subclasses", "ao", "export", "fx", "package",
)  # fmt: skip
_ELSEWHERE = {
    "autocast": "torch.amp",
    "GradScaler": "torch.amp",
    "save": "torch.serialization",
    "load": "torch.serialization",
    "_tensor_classes": "torch.storage",
    **{
        f"{kind}Storage": "torch.storage" for kind in ("Untyped", "Typed", *_conversion.LEGACY_NAMES.values())
    },
    "Event": "torch.cuda",
    "compile": "torchyard_client.compiled.step",
    "from_numpy": "torchyard_client.core.arrays",
    "from_dlpack": "torchyard_client.core.arrays",
    "Stream": "torch.cuda",
    "vmap": "torch._functorch.vmap",
    "ops": "torch._ops",
    "ScriptModule": "torch.jit",
    "ScriptFunction": "torch.jit",
    "ScriptObject": "torch._C",
    "PyTorchFileReader": "torch._C",
}


def _documented(name: str, value: _Any) -> _Any:
    if name in _CATALOG["function_docs"]:
        value.__doc__ = _CATALOG["function_docs"][name]
    return value


for _name in _CATALOG["function_docs"].keys() & globals().keys():
    _documented(_name, globals()[_name])


def __getattr__(name: str) -> _Any:
    if name == "__all__":  # worked out on demand, since `import *` loads some of the modules above
        return [each for each in _CATALOG["exported"] if each in globals() or each in _ELSEWHERE]
    if name in _SUBMODULES:
        return _importlib.import_module(f"torch.{name}")
    if name in _ELSEWHERE:
        globals()[name] = _documented(name, getattr(_importlib.import_module(_ELSEWHERE[name]), name))
        return globals()[name]
    if name in _CATALOG["names"]:
        raise _unavailable(f"torch.{name}")
    raise AttributeError(f"module 'torch' has no attribute '{name}'")


def __dir__() -> list[str]:
    return sorted({*globals(), *_SUBMODULES, *_ELSEWHERE})
