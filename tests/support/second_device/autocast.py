"""Autocast on the second device follows CUDA's lists, as PyTorch's header gives them."""

import functools
import re
from pathlib import Path

import torch

from support.second_device import tensors

_KEY = "AutocastPrivateUse1"


def _listed(header, macro):
    body = re.search(rf"#define AT_FORALL_{macro}\(_\)((?:.*\\\n)*.*)", header).group(1)
    for name, overload in re.findall(r"_\((\w+)(?:, (\w+))?\)", body):
        yield getattr(getattr(tensors.aten, name), overload or "default")


def _is_eligible(value):
    return tensors.is_ours(value) and value.is_floating_point() and value.dtype is not torch.float64


def _cast(op, policy, *args, **kwargs):
    dtypes = {value.dtype for value in tensors.leaves((args, kwargs)) if _is_eligible(value)}
    lower = policy == "LOWER_PRECISION_FP" or (policy == "PROMOTE" and torch.float32 not in dtypes)
    dtype = torch.get_autocast_dtype(tensors.NAME) if lower else torch.float32
    with torch._C._SetExcludeDispatchKeyGuard(torch._C.DispatchKey.AutocastPrivateUse1, True):
        args, kwargs = tensors.mapped((args, kwargs), lambda it: it.to(dtype) if _is_eligible(it) else it)
        return op(*args, **kwargs)


def install():
    header = (Path(torch.__file__).parent / "include/ATen/autocast_mode.h").read_text()
    tensors.library("_").fallback(torch.library.fallthrough_kernel, _KEY)
    kernels = tensors.library("aten")
    for policy in ("LOWER_PRECISION_FP", "FP32", "FP32_SET_OPT_DTYPE", "PROMOTE"):
        for op in _listed(header, policy):
            kernels.impl(op, functools.partial(_cast, op, policy), _KEY)
