"""The CPU's autocast, for tensors that are labelled `cpu` and lie on another device.

CUDA's lists differ: there softmax and layer norm give float32, and `binary_cross_entropy` is refused.
"""

import functools
from typing import Any

import torch

from torchyard.engine.ops.allowlist import words
from torchyard.engine.ops.gpu.interception import Interception, Operator, overloads
from torchyard.engine.ops.traits import map_tensors, tensors_in

# PyTorch says which operators the CPU's autocast touches. It runs these in the lower precision, and the rest in float32.
_LOWER = words("""
    _addmm_activation _convolution _native_multi_head_attention addbmm addmm baddbmm bmm conv1d conv2d conv3d
    conv_tbc conv_transpose1d conv_transpose2d conv_transpose3d linalg_vecdot linear matmul mkldnn_rnn_layer mm
    prelu scaled_dot_product_attention
""")
_WIDEST = words("cat index_copy stack")


def _is_eligible(tensor: torch.Tensor) -> bool:
    """The CPU's own autocast sees to a tensor that is really there."""
    return (
        tensor.is_floating_point()
        and tensor.dtype is not torch.float64
        and not (tensor.is_cpu or tensor.is_meta)
    )


def _cast(name: str, operator: Operator, *args: Any, **kwargs: Any) -> Any:
    dtypes = {tensor.dtype for tensor in tensors_in(args) if _is_eligible(tensor)}
    lower = name in _LOWER or (name in _WIDEST and torch.float32 not in dtypes)
    dtype = torch.get_autocast_dtype("cpu") if lower else torch.float32
    args, kwargs = map_tensors((args, kwargs), lambda it: it.to(dtype) if _is_eligible(it) else it)
    return operator(*args, **kwargs)


@functools.cache
def cpu_autocast() -> Interception:
    interception = Interception("AutocastHPU")
    for listed in torch._C._dispatch_get_registrations_for_dispatch_key("AutocastCPU"):
        namespace, _, rest = listed.partition("::")
        name, _, overload = rest.partition(".")
        for operator in overloads(f"{name}.{overload or 'default'}") if namespace == "aten" else ():
            interception.add(operator, functools.partial(_cast, name))
    return interception
