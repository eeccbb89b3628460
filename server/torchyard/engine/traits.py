"""How operations differ from the plain case, in which forms and non-float arguments decide the answer.

Names here have no namespace and no trailing underscore: `dropout` covers `torch.dropout_` too.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch

from torchyard.engine import allowlist
from torchyard.engine.allowlist import words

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

# Factories and fills that draw random numbers, and samplers that take a generator.
DRAWS = words("""
    rand randn randint randperm rand_like randn_like randint_like normal uniform random cauchy exponential
    geometric log_normal bernoulli multinomial poisson binomial
""")

# Arguments that PyTorch wants on the CPU whatever the device, by position.
CPU_ARGUMENTS = {
    "_pack_padded_sequence": 1, "_pad_packed_sequence": 1, "tensor_split": 1,
    "lstm": 1, "gru": 1, "rnn_relu": 1, "rnn_tanh": 1,
}  # fmt: skip

# These write to arguments without saying so in their name or in the version counter.
_STATISTICS = words("batch_norm native_batch_norm instance_norm")
_WRITES_ALL = words("_amp_foreach_non_finite_check_and_unscale _amp_update_scale")
# In-place by name, but the values stay.
_KEEPS_VALUES = words("requires_grad detach squeeze unsqueeze t transpose swapaxes swapdims")

# The result's place in its storage does not follow from the argument's.
ABSOLUTE_OFFSETS = words("as_strided as_strided_scatter select_scatter slice_scatter diagonal_scatter")

# These replace every value of their first argument.
OVERWRITES = frozenset({"Tensor.copy_", "Tensor.zero_", "Tensor.fill_"})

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


def written(name: str, in_place: bool, args: Sequence[Any], kwargs: dict[str, Any]) -> list[torch.Tensor]:
    """The arguments whose values a call may change, apart from those whose version counter tells."""
    targets = [kwargs.get("out")]
    if name in _WRITES_ALL:
        targets += args
    elif name in _STATISTICS:
        if _argument(args, kwargs, 5, "training", True):
            targets += [*args[3:5], kwargs.get("running_mean"), kwargs.get("running_var")]
    elif in_place and name not in _KEEPS_VALUES:
        targets.append(args[0] if args else list(kwargs.values()))
    return list(tensors_in(targets))
