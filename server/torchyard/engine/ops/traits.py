"""How operations differ from the plain case, in which forms and non-float arguments decide the answer.

Names here have no namespace and no trailing underscore: `dropout` covers `torch.dropout_` too.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch

from torchyard.engine.ops import allowlist
from torchyard.engine.ops.allowlist import words
from torchyard.wire import catalog

# Ints that are values, so that a new step count or class label is not a new signature.
LOOSE_INTS = (
    allowlist.POINTWISE
    | allowlist.OPERATORS
    | words("full full_like new_full randint randint_like random scalar_tensor uniform __setitem__")
)

# A float sets the shape, the strides, whether the input itself is returned, or the result's history.
EXACT_FLOATS = words("""
    arange range dropout alpha_dropout feature_dropout feature_alpha_dropout native_dropout lstm gru rnn_relu
    rnn_tanh scaled_dot_product_attention norm vector_norm matrix_norm cond dist cdist pdist
    pairwise_distance cross_entropy_loss
""") | {name for name in allowlist.NN if "upsample" in name}

ANY_DEVICES = words("""
    copy __getitem__ __setitem__ index_put expand_as view_as reshape_as resize_as is_same_size is_set_to
    result_type lstm gru rnn_relu rnn_tanh ctc_loss tensor_split _pack_padded_sequence _pad_packed_sequence
""")

# Factorisations fail on singular input, and people catch that. These members of `linalg` cannot.
NEVER_SINGULAR = words("cross diagonal matmul multi_dot norm vander vecdot vector_norm")
SYNCHRONOUS = words("cholesky cholesky_inverse cholesky_solve inverse lu lu_solve pinverse svd")

DRAWS = catalog.DRAWS | {"rrelu"}  # which draws only in training

RECURRENT = words("gru lstm rnn_relu rnn_tanh")
SPARSE_FACTORIES = words("sparse_coo_tensor sparse_csr_tensor")

# Their second argument may be a tensor of lengths or places, which PyTorch wants on the CPU whatever the device.
LENGTHS_ON_HOST = RECURRENT | words("_pack_padded_sequence _pad_packed_sequence tensor_split")

# cuBLAS and cuDNN compute these, and lack dtypes that the CPU has, such as the integers.
FEWER_DTYPES = (
    words("""
    __matmul__ __rmatmul__ addbmm addmm addmv baddbmm bilinear bmm chain_matmul conv1d conv2d conv3d conv_tbc
    conv_transpose1d conv_transpose2d conv_transpose3d convolution dot einsum inner linear matmul matrix_power
    mm multi_dot mv tensordot vdot
""")
    | allowlist.FFT
)

# CUDA's `lstsq` takes full rank for granted, and gives any numbers without it.
OTHER_MEANING = words("lstsq")

# The errors that some value of a tensor causes. CUDA finds each with an assert, which `gpu/checks.py` forestalls.
CHECKS_VALUES = {
    name: errors
    for errors, names in (
        (["IndexError"], "__getitem__ __setitem__ index_put index_copy index_fill index_reduce take put"),
        (["IndexError"], "cross_entropy cross_entropy_loss nll_loss nll_loss_nd embedding embedding_renorm"),
        (["IndexError", "RuntimeError"], "index_add index_select"),
        (["RuntimeError"], "gather scatter scatter_add scatter_reduce take_along_dim masked_scatter one_hot"),
        (["RuntimeError"], "embedding_bag max_unpool2d max_unpool3d repeat_interleave"),
        (["RuntimeError"], "binary_cross_entropy multi_margin_loss multilabel_margin_loss"),
        (["RuntimeError"], "bernoulli multinomial poisson"),
    )
    for name in names.split()
}

# Any device raises a RuntimeError for some values of these.
_OTHER_VALUE_ERRORS = words(
    "cov ctc_loss histc histogram histogramdd istft matrix_power nanquantile normal quantile"
)
_LARGE_BYTES = 64 * 2**20
"""A result of this size may find no room, though an earlier one did."""

# With integers, these fail on a divisor of zero.
DIVISIONS = words("""
    div divide floor_divide fmod remainder __floordiv__ __ifloordiv__ __rfloordiv__ __mod__ __imod__ __rmod__
""")

# These write to arguments without saying so in their name or in the version counter.
STATISTICS = words("batch_norm native_batch_norm instance_norm")
_WRITES_ALL = words("_amp_foreach_non_finite_check_and_unscale _amp_update_scale")
# In-place by name, but the values stay.
_KEEPS_VALUES = words("requires_grad detach squeeze unsqueeze t transpose swapaxes swapdims")

# The result's place in its storage does not follow from the argument's.
ABSOLUTE_OFFSETS = words("as_strided as_strided_scatter select_scatter slice_scatter diagonal_scatter")

# PyTorch accepts a one-element tensor wherever it wants an int, so such an argument may be a size.
# These operations take no size, or take it from elsewhere.
_NO_SIZES = (
    allowlist.POINTWISE
    | allowlist.OPERATORS
    | words("""
        __matmul__ __setitem__ cat concat concatenate stack hstack vstack copy to embedding embedding_bag
        nll_loss_nd cross_entropy_loss multi_margin_loss expand_as view_as reshape_as broadcast_tensors
        index_put take isin bucketize searchsorted pad_sequence
    """)
)
# These take a dimension and then a tensor of indices.
_INDEXED = words("gather scatter scatter_add scatter_reduce index_select index_add index_copy index_fill")

_ALWAYS_DYNAMIC = words("""
    argwhere bincount masked_select nonzero unique unique_consecutive lstsq _pack_padded_sequence
    _pad_packed_sequence sparse_coo_tensor sparse_csr_tensor
""")


def tensors_in(value: Any) -> Iterator[torch.Tensor]:
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, list | tuple):
        for item in value:
            yield from tensors_in(item)
    elif isinstance(value, slice):
        yield from tensors_in((value.start, value.stop, value.step))


def map_tensors(value: Any, change: Callable[[torch.Tensor], Any]) -> Any:
    if isinstance(value, dict):
        return {name: map_tensors(item, change) for name, item in value.items()}
    if isinstance(value, list | tuple) and not isinstance(value, torch.Size):
        return type(value)([map_tensors(item, change) for item in value])
    return change(value) if isinstance(value, torch.Tensor) else value


def _argument(args: Sequence[Any], kwargs: dict[str, Any], position: int, name: str, default: Any) -> Any:
    return args[position] if len(args) > position else kwargs.get(name, default)


def _index_is_dynamic(index: Any) -> bool:
    parts = index if isinstance(index, tuple | list) else [index]
    if any(True for part in parts if isinstance(part, slice) for _ in tensors_in(part)):
        return True
    return any(tensor.dtype in (torch.bool, torch.uint8) for tensor in tensors_in(index))


_DYNAMIC_WHEN: dict[str, Callable[[Sequence[Any], dict[str, Any]], bool]] = {
    "where": lambda args, kwargs: len(args) + len(kwargs) == 1,
    "one_hot": lambda args, kwargs: bool(_argument(args, kwargs, 1, "num_classes", -1) == -1),
    "tensor_split": lambda args, kwargs: any(True for _ in tensors_in([*args[1:], *kwargs.values()])),
    "repeat_interleave": lambda args, kwargs: (
        "output_size" not in kwargs and not isinstance(_argument(args, kwargs, 1, "repeats", None), int)
    ),
}


def is_static(name: str, factory: bool, args: Sequence[Any], kwargs: dict[str, Any]) -> bool:
    """Whether a call that returned tensors would return the same forms for any values."""
    if name == "__getitem__":
        return not _index_is_dynamic(args[1])
    if name in _ALWAYS_DYNAMIC or (name in _DYNAMIC_WHEN and _DYNAMIC_WHEN[name](args, kwargs)):
        return False
    if name in _NO_SIZES or name.startswith("_foreach_"):
        return True
    if name in _INDEXED:
        return not isinstance(_argument(args, kwargs, 1, "dim", 0), torch.Tensor)
    others = [*args[0 if factory else 1 :], *(value for key, value in kwargs.items() if key != "out")]
    floats_matter = name in EXACT_FLOATS
    return not any(
        (floats_matter and tensor.ndim == 0) if tensor.is_floating_point() else tensor.numel() == 1
        for tensor in tensors_in(others)
    )


def integer_divisor(name: str, args: Sequence[Any], kwargs: dict[str, Any]) -> torch.Tensor | int | None:
    """Of one of `DIVISIONS`, if it divides whole numbers into whole numbers."""
    operands = [_argument(args, kwargs, 0, "input", None), _argument(args, kwargs, 1, "other", None)]
    if name in ("div", "divide") and kwargs.get("rounding_mode") is None:
        return None
    for operand in operands:
        if isinstance(operand, torch.Tensor):
            if operand.is_floating_point() or operand.is_complex() or operand.layout is not torch.strided:
                return None
        elif not isinstance(operand, int):
            return None
    divisor: torch.Tensor | int = operands[0 if name.startswith("__r") else 1]
    return divisor


def possible_errors(
    name: str, args: Sequence[Any], kwargs: dict[str, Any], made: Sequence[torch.Tensor]
) -> list[str]:
    """The types of error that a call could raise with other values in its tensors, having `made` these now."""
    tensors = list(tensors_in([*args, *kwargs.values()]))
    fills = name == "normal" and len(tensors) == 1 and not made  # `normal_`, whose spread is a number
    divides = name in DIVISIONS and isinstance(integer_divisor(name, args, kwargs), torch.Tensor)
    errors = []
    if name in ("__getitem__", "__setitem__"):
        errors = ["RuntimeError" if t.dtype is torch.bool else "IndexError" for t in tensors_in(args[1])]
    elif name in CHECKS_VALUES and (len(tensors) > 1 or name in DRAWS or name == "one_hot"):
        errors = CHECKS_VALUES[name]
    elif (name in _OTHER_VALUE_ERRORS and tensors and not fills) or divides or "sorter" in kwargs:
        errors = ["RuntimeError"]
    if (
        sum(t.nbytes for t in made if t.layout is torch.strided and not t.is_nested and t._base is None)
        >= _LARGE_BYTES
    ):
        errors = [*errors, "OutOfMemoryError"]
    return sorted(set(errors))


def written(name: str, in_place: bool, args: Sequence[Any], kwargs: dict[str, Any]) -> list[torch.Tensor]:
    """The arguments whose values a call may change, apart from those whose version counter tells."""
    targets = [kwargs.get("out")]
    if name in _WRITES_ALL:
        targets += args
    elif name in STATISTICS:
        if _argument(args, kwargs, 5, "training", True):
            targets += [*args[3:5], kwargs.get("running_mean"), kwargs.get("running_var")]
    elif in_place and name not in _KEEPS_VALUES:
        targets.append(args[0] if args else list(kwargs.values()))
    return list(tensors_in(targets))
