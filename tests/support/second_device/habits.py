"""Where a CUDA kernel behaves unlike the CPU's: what it refuses, asserts, rounds and waits for."""

import re

import torch

from support.second_device import driver, generators, graphs
from support.second_device.tensors import NAME, is_ours, leaves, mapped
from torchyard.engine.ops.allowlist import words

INTEGERS = {torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64}
_HALVES = {torch.float16, torch.bfloat16}

# The dtypes that a CPU kernel has and CUDA's lacks. A test holds this against `dtypesIfCUDA`.
_GAPS = {
    name: dtypes
    for names, dtypes in (
        ("mm addmm addmv bmm baddbmm addbmm dot vdot _trilinear convolution", INTEGERS),
        ("avg_pool2d avg_pool3d max_pool2d_with_indices max_pool3d_with_indices", INTEGERS),
        ("upsample_bilinear2d upsample_bicubic2d _upsample_bilinear2d_aa _upsample_bicubic2d_aa", INTEGERS),
        ("native_dropout_backward", INTEGERS | {torch.bool}),
        ("igamma igammac angle histc", _HALVES),
    )
    for name in names.split()
}
_MISSING = words("""
    histogram _histogramdd_bin_edges _histogramdd_from_bin_cts _histogramdd_from_bin_tensors _sparse_mm_reduce_impl
    _upsample_lanczos2d_aa
""")

# These take tensors on the host beside those on the device.
_MIXING = ("copy_", "_to_copy", "index", "index_put_", "_index_put_impl_", "_pack_padded_sequence")
# The shape of their result, or the result itself, has to reach the host.
_WAITING = words("""
    _local_scalar_dense nonzero masked_select equal bincount _unique2 unique_dim unique_consecutive linalg_lstsq
    _linalg_check_errors _ctc_loss
""")
# Their CUDA kernels find a bad value with an assert. CUDA's other errors are raised on the host, as on a CPU.
_ASSERTING = re.compile(
    r"_?(index|gather|scatter|take|put|embedding|nll_loss|multi|binary_cross|bernoulli|poisson|max_unpool"
    r"|masked_scatter|repeat_interleave|validate_compressed|assert_async)"
)
_BAD_VALUE = re.compile(
    r"(?<!Dimension )out of (bounds|range|DATA)|between 0 and 1|probability tensor|multinomial distribution"
    r"|p_in|Poisson rate|invalid max index|source < number of ones|not be negative|allocated size|valid range"
    r"|offsets\[|is not satisfied|idx >= 0|offsets\b.*monoton",
    re.IGNORECASE,
)
_DIVIDING = ("div", "div_", "floor_divide", "floor_divide_", "remainder", "remainder_", "fmod", "fmod_")
_TF32 = {"convolution": "conv", "convolution_backward": "conv"} | dict.fromkeys(
    ("mm", "addmm", "bmm", "baddbmm"), "matmul"
)


def check_devices(name, args, kwargs):
    values = leaves((args, kwargs))
    on_host = [value for value in values if isinstance(value, torch.Tensor) and not is_ours(value)]
    mixed = any(tensor.ndim for tensor in on_host)
    if "index" in name and name in _MIXING and not is_ours(args[0]):
        raise RuntimeError(
            "indices should be either on cpu or on the same device as the indexed tensor (cpu)"
        )
    if mixed and name not in _MIXING:
        raise RuntimeError(
            f"Expected all tensors to be on the same device, but found at least two devices, cuda:0 and cpu! ({name})"
        )
    target = kwargs.get("device")
    copies = name in ("copy_", "_to_copy") and (on_host or (target is not None and target.type != NAME))
    masks = name == "index" and any(index is not None and index.dtype is torch.bool for index in args[1])
    if mixed or copies or masks or name in _WAITING:
        driver.wait()


def rounded_to_tf32(value):
    """With ten bits after the point, as a tensor core reads it."""
    if not (
        isinstance(value, torch.Tensor) and value.dtype is torch.float32 and value.layout is torch.strided
    ):
        return value
    return (value.view(torch.int32) & -(2**13)).view(torch.float32)


def _adapted(name, args, kwargs):
    if name in _MISSING:
        raise NotImplementedError(f"Could not run 'aten::{name}' with arguments from the 'CUDA' backend.")
    dtype = getattr(args[0], "dtype", None) if args else None
    if name == "convolution" and dtype in INTEGERS:
        raise RuntimeError("GET was unable to find an engine to execute this computation")
    reduces_truths = name.startswith("scatter_reduce") and dtype is torch.bool and args[4] != "sum"
    if dtype in _GAPS.get(name.removesuffix("_"), ()) or reduces_truths:
        raise NotImplementedError(f"\"{name}_cuda\" not implemented for '{dtype}'")
    if name == "linalg_lstsq":
        if kwargs.get("driver") not in (None, "gels"):
            raise RuntimeError("torch.linalg.lstsq: `driver` other than `gels` is not supported on CUDA")
        kwargs = kwargs | {"driver": "gels"}  # which takes full rank for granted
    return kwargs


def _run(op, name, args, kwargs):
    args = driver.load_kernel(name, args)
    try:
        with generators.drawing(op, args, kwargs):
            return op(*args, **kwargs)
    except (IndexError, RuntimeError) as error:
        if _ASSERTING.match(name) and _BAD_VALUE.search(str(error)):
            driver.assert_on_device(f"{name}: {error}")
        if name in _DIVIDING and str(error) == "ZeroDivisionError":  # CUDA gives some number, and no error
            return op(args[0], torch.as_tensor(args[1]).where(torch.as_tensor(args[1]) != 0, 1), **kwargs)
        raise


def launch(op, name, args, kwargs):
    """Call `op` on host tensors, as CUDA would on the device."""
    kwargs = _adapted(name, args, kwargs)
    setting = torch.backends.cudnn.conv if _TF32.get(name) == "conv" else torch.backends.cuda.matmul
    rounds = name in _TF32 and setting.fp32_precision == "tf32"

    def kernel():
        return _run(op, name, mapped(args, rounded_to_tf32) if rounds else args, kwargs)

    return graphs.capture.record(op, kernel, args, kwargs) if graphs.capture else kernel()
