"""What a client is told of the engine's PyTorch: the operations, from which it makes its functions, and their docs."""

from typing import Any

import torch
from torch import _torch_docs
from torch.utils._dtype_abbrs import dtype_abbrs

from torchyard.engine.operations import OPERATIONS
from torchyard.engine.ops.allowlist import words
from torchyard.engine.tensors.arguments import DTYPES

# The client writes these by hand, and `help` should show PyTorch's text for them all the same.
DOCUMENTED_FUNCTIONS = words("""
    as_tensor asarray frombuffer from_numpy get_default_dtype is_tensor load manual_seed numel save
    set_default_device set_default_dtype set_printoptions tensor
""")
DOCUMENTED_METHODS = words("""
    backward cpu cuda dim double float grad int is_contiguous is_leaf item long new_tensor numel numpy
    register_hook requires_grad retain_grad shape size stride to tolist type type_as
""")


def _limits(dtype: torch.dtype) -> dict[str, Any] | None:
    if dtype is torch.bool:
        return None
    if dtype.is_floating_point or dtype.is_complex:
        fields = ("resolution", "min", "max", "eps", "smallest_normal", "tiny", "bits", "dtype")
        info: Any = torch.finfo(dtype)
    else:
        fields, info = ("min", "max", "bits", "dtype"), torch.iinfo(dtype)  # type: ignore[assignment]
    return {"text": repr(info), **{field: getattr(info, field) for field in fields}}


def operators() -> dict[str, list[str]]:
    """The overloads of each operator that is built into `torch.ops`."""
    overloads: dict[str, list[str]] = {}
    for schema in torch._C._jit_get_all_schemas():
        if schema.name.startswith(("aten::", "inductor::", "profiler::")):
            overloads.setdefault(schema.name, []).append(schema.overload_name or "default")
    return overloads


def catalog() -> dict[str, Any]:
    notes = ("reproducibility_notes", "sparse_support_notes", "tf32_notes", "factory_common_args")
    return {
        "version": str(torch.__version__),
        "cuda": torch.version.cuda,
        "operations": {name: [operation.flags, operation.doc] for name, operation in OPERATIONS.items()},
        "function_docs": {name: getattr(torch, name).__doc__ for name in sorted(DOCUMENTED_FUNCTIONS)},
        "method_docs": {name: getattr(torch.Tensor, name).__doc__ for name in sorted(DOCUMENTED_METHODS)},
        "limits": {name: _limits(dtype) for name, dtype in DTYPES.items()},
        "abbreviations": {name: dtype_abbrs[dtype] for name, dtype in DTYPES.items()},
        "built_with": {
            "mkl": torch.backends.mkl.is_available(),  # type: ignore[no-untyped-call]
            "mkldnn": torch.backends.mkldnn.is_available(),  # type: ignore[no-untyped-call]
            "mps": torch.backends.mps.is_built(),
            "openmp": torch.backends.openmp.is_available(),  # type: ignore[no-untyped-call]
        },
        "cpu_capability": torch.backends.cpu.get_cpu_capability(),
        "config": torch.__config__.show(),
        "return_types": {
            kind.__name__: vars(kind)["__match_args__"] for kind in torch.return_types.all_return_types
        },
        "notes": {name: getattr(_torch_docs, name) for name in notes},
        "names": [name for name in dir(torch) if not name.startswith("_")],
        "exported": torch.__all__,
        "tensor_names": [name for name in dir(torch.Tensor) if not name.startswith("_")],
    }
