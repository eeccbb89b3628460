"""Tensors made from the script's own data: numbers, nested lists, arrays and bytes."""

import array as arrays
import itertools
import math
import numbers
import warnings
from collections.abc import Sequence
from typing import Any

from torchyard.wire.answers import Answer, Form, Output
from torchyard.wire.messages import CHUNK_BYTES
from torchyard_client.core.catalog import OPERATIONS
from torchyard_client.core.dispatch import call, run
from torchyard_client.core.handle import Handle, contiguous_form
from torchyard_client.core.keys import Loose
from torchyard_client.core.modes import modes
from torchyard_client.core.values import DTYPES, PYTHON_DTYPES, Size
from torchyard_client.core.values import dtype as DType
from torchyard_client.transport.session import session

MAX_DIMENSIONS = 64
_LIST_CHUNK = CHUNK_BYTES // 16


def new_contiguous(shape: Sequence[int], kind: DType, handles: int = 0) -> Answer:
    form = contiguous_form(tuple(shape), kind.name)._replace(inference=modes.inference)
    return Answer({"handle": handles}, [Output(form, offset=0)])


def from_bytes(data: Any, kind: DType, shape: Sequence[int], device: Any = "cpu") -> Any:
    """A new tensor that holds a copy of row-major bytes."""
    if len(data) > CHUNK_BYTES:
        whole = run("torch.empty", list(shape), dtype=kind, device=device)
        write_storage(whole, 0, data)
        return whole
    session.make_room(len(data))
    args = (Loose(bytes(data)), kind, list(shape))
    return call(OPERATIONS["from_bytes"], args, {"device": device}, lambda _: new_contiguous(shape, kind))


def view_storage(source: Any, form: Form, offset: int) -> Any:
    """A tensor of its own, with no history, over part of `source`'s storage."""
    form = form._replace(inference=modes.inference)
    args = (source, DTYPES[form.dtype], Loose(offset), list(form.shape), list(form.strides))
    answer = Answer({"handle": 1}, [Output(form, shares=0)])
    tensor = call(OPERATIONS["view_storage"], args, None, lambda _: answer)
    tensor._offset = offset
    return tensor


def zeroed_bytes(count: int) -> Any:
    answer = new_contiguous([count], DTYPES["uint8"])
    return call(
        OPERATIONS["torch.zeros"], (count,), {"dtype": DTYPES["uint8"], "device": "cpu"}, lambda _: answer
    )


def type_name(value: Any) -> str:
    kind = type(value)
    return kind.__name__ if kind.__module__ in ("builtins", "torch") else f"{kind.__module__}.{kind.__name__}"


def write_storage(tensor: Handle, start: int, data: Any) -> None:
    view = memoryview(data)
    for at in range(0, len(view), CHUNK_BYTES):
        piece = bytes(view[at : at + CHUNK_BYTES])
        session.make_room(len(piece))
        args = (tensor, Loose(start + at), Loose(piece))
        call(OPERATIONS["write_storage"], args, None, lambda _: Answer(writes=[0]))


def is_array(value: Any) -> bool:
    return type(value).__module__.startswith("numpy") and hasattr(value, "dtype")


def _is_ndarray(value: Any) -> bool:
    """An array, and not one of NumPy's scalars."""
    return is_array(value) and hasattr(value, "__setitem__")


def array_dtype(array: Any) -> DType:
    if array.dtype.name not in DTYPES:
        raise TypeError(
            f"can't convert np.ndarray of type numpy.{array.dtype.type.__name__}. The only supported types are: "
            "float64, float32, float16, complex64, complex128, int64, int32, int16, int8, uint64, uint32, uint16, "
            "uint8, and bool."
        )
    if not array.dtype.isnative:
        raise ValueError("given numpy array has byte order different from the native byte order.")
    return DTYPES[array.dtype.name]


def _is_sequence(value: Any) -> bool:
    if isinstance(value, Handle) or is_array(value):
        return len(value.shape) > 0
    return (
        hasattr(value, "__len__")
        and hasattr(value, "__getitem__")
        and not isinstance(value, str | bytes | dict)
    )


def _flatten(data: Any) -> tuple[list[Any], list[int]]:
    """The innermost items and the shape, with PyTorch's errors for ragged data."""
    items, shape = [data], list[int]()
    while items and not isinstance(items[0], Handle) and _is_sequence(items[0]):
        size = len(items[0])
        if len(shape) == MAX_DIMENSIONS:
            raise ValueError(f"too many dimensions '{type(data).__name__}'")
        for item in items:
            if type(item) is not list and not _is_sequence(item):
                raise TypeError("not a sequence")
            if len(item) != size:
                raise ValueError(f"expected sequence of length {size} at dim {len(shape)} (got {len(item)})")
        shape.append(size)
        items = list(itertools.chain.from_iterable(items))
    if items and shape and isinstance(items[0], str):
        raise ValueError("too many dimensions 'str'")
    return items, shape


def _natural_dtype(item: Any) -> DType:
    if isinstance(item, Handle):
        return item._meta.dtype
    if is_array(item):
        return array_dtype(item)
    if isinstance(item, bool | numbers.Integral):
        return DTYPES["bool" if isinstance(item, bool) else "int64"]
    if isinstance(item, float | complex):
        return modes.default_dtype if isinstance(item, float) else modes.default_dtype.to_complex()
    if isinstance(item, str | bytes):
        raise TypeError(f"new(): invalid data type '{type(item).__name__}'")
    if _is_sequence(item):
        raise TypeError(f"'{type(item).__name__}' object cannot be interpreted as an integer")
    raise RuntimeError(f"Could not infer dtype of {type(item).__name__}")


def _promoted(kinds: set[DType]) -> DType:
    usual = [DTYPES["bool"], DTYPES["int64"], modes.default_dtype]
    if kinds <= set(usual):
        return max(kinds, key=usual.index, default=modes.default_dtype)
    result: DType = kinds.pop()
    for other in kinds:
        result = run("torch.promote_types", result, other)
    return result


def _number(item: Any) -> Any:
    if isinstance(item, Handle) and item._meta.numel != 1:
        raise ValueError("only one element tensors can be converted to Python scalars")
    if hasattr(item, "item"):
        return item.item()
    return float(item) if _is_fractional(item) else item


def _is_fractional(item: Any) -> bool:
    """A Fraction, a Decimal or their like, which is accepted only when the dtype is given."""
    return hasattr(item, "__float__") and not hasattr(item, "__index__") and not isinstance(item, float)


def _from_numbers(data: Any, kind: DType | None, device: Any) -> Any:
    items, shape = _flatten(data)
    if session.recorder is not None:
        items = session.recorder.formulas.listed(items) or items
    types = set(map(type, items))
    if types <= {bool, int, float}:
        natural = {_natural_dtype(each()) for each in types}
    else:
        natural = {_natural_dtype(item) for item in items if not (kind and _is_fractional(item))}
        items = [_number(item) for item in items]
        types = set(map(type, items))
    kind = kind or _promoted(natural)
    if any(issubclass(each, complex) for each in types):
        if not kind.is_complex:
            raise TypeError("must be real number, not complex")
        pairs = _from_numbers(
            [[complex(item).real, complex(item).imag] for item in items], kind.to_real(), device
        )
        return run("Tensor.clone", run("Tensor.view", run("torch.view_as_complex", pairs), shape))
    if not types <= {bool, int, float}:
        items = [
            item if type(item) is bool else float(item) if isinstance(item, float) else int(item)
            for item in items
        ]
    if types != {float} and items and not -(2**63) <= min(items) <= max(items) < 2**63:
        if kind.is_floating_point or kind.is_complex:
            items = list(map(float, items))
        elif any(
            type(item) is int and not -(2**63) <= item < 2**63 + 2**63 * (kind.name == "uint64")
            for item in items
        ):
            raise ValueError("Overflow when unpacking long long")
    if len(items) <= _LIST_CHUNK:
        return _from_list(items, shape, kind, device)
    pieces = [items[start : start + _LIST_CHUNK] for start in range(0, len(items), _LIST_CHUNK)]
    flat = run("torch.cat", [_from_list(piece, [len(piece)], kind, device) for piece in pieces])
    return run("Tensor.detach", run("Tensor.view", flat, shape))


def _from_list(items: list[Any], shape: list[int], kind: DType, device: Any) -> Any:
    session.make_room(9 * math.prod(shape))
    args = (Loose(items), kind, shape)
    # Only a narrow integer type can refuse a value, and that error should come at once.
    safe = kind.is_floating_point or kind.name in ("int64", "bool")
    predict = (lambda _: new_contiguous(shape, kind)) if safe else None
    return call(OPERATIONS["from_list"], args, {"device": device}, predict)


def _copy_of_array(array: Any, device: Any) -> Any:
    """It keeps the order of the array's strides, which `view`, `randn_like` and sums all depend on."""
    kind = array_dtype(array)
    if array.flags.c_contiguous or min(array.strides) < 0:
        return from_bytes(array.tobytes(), kind, array.shape, device)
    order = sorted(
        range(array.ndim), key=lambda dim: -array.strides[dim] if array.strides[dim] else -math.inf
    )
    packed = array.transpose(order)
    result = from_bytes(packed.tobytes(), kind, packed.shape, device)
    if order == sorted(order):
        return result
    return result.permute([order.index(dim) for dim in range(array.ndim)]).detach()


def tensor(
    data: Any, *, dtype: Any = None, device: Any = None, requires_grad: bool = False, pin_memory: bool = False
) -> Any:
    kind = PYTHON_DTYPES.get(dtype, dtype)
    if kind is not None and not isinstance(kind, DType):
        raise TypeError(f"tensor(): argument 'dtype' must be torch.dtype, not {type(dtype).__name__}")
    source: Any = data
    if isinstance(data, Handle):
        warnings.warn(
            "To copy construct from a tensor, it is recommended to use sourceTensor.detach().clone() or "
            "sourceTensor.detach().clone().requires_grad_(True), rather than torch.tensor(sourceTensor).",
            stacklevel=2,
        )
        result = source.detach().to(device=device, dtype=kind, copy=True)
    elif is_array(data):
        result = _copy_of_array(data, device).to(dtype=kind)
    else:
        result = _from_numbers(data, kind, device)
    if requires_grad and not (result.is_floating_point() or result.is_complex()):
        raise RuntimeError("Only Tensors of floating point and complex dtype can require gradients")
    return result.requires_grad_() if requires_grad else result


def as_tensor(data: Any, dtype: Any = None, device: Any = None) -> Any:
    source: Any = data
    if _is_ndarray(data):
        from torchyard_client.core.arrays import from_numpy  # which needs NumPy

        source = from_numpy(data)
        device = modes.default_device if device is None else device
    if isinstance(source, Handle):
        return source.to(device=device, dtype=dtype)  # type: ignore[attr-defined]
    return tensor(data, dtype=dtype, device=device)


def asarray(
    obj: Any,
    *,
    dtype: Any = None,
    device: Any = None,
    copy: bool | None = None,
    requires_grad: bool | None = None,
) -> Any:
    if isinstance(obj, bytes | bytearray | memoryview | arrays.array):
        obj = frombuffer(obj, dtype=dtype or modes.default_dtype)
    result = as_tensor(obj, dtype, device)
    if copy is False and isinstance(obj, Handle) and result is not obj:
        raise ValueError("can't alias tensor to another dtype or device")
    result = result.clone() if copy else result
    return result if requires_grad is None or not result.is_leaf else result.requires_grad_(requires_grad)


def frombuffer(
    buffer: Any, *, dtype: DType, count: int = -1, offset: int = 0, requires_grad: bool = False
) -> Any:
    """A tensor that shares the buffer's memory: a write to either shows in the other."""
    from torchyard_client.core.mirrors import tensor_over  # which uses this module

    size = memoryview(buffer).nbytes
    if not size or not count:
        raise ValueError(f"both buffer length ({size}) and count ({count}) must not be 0")
    if not 0 <= offset < size:
        raise ValueError(
            f"offset ({offset} bytes) must be non-negative and no greater than buffer length ({size} bytes) minus 1"
        )
    data = _bytes_in(buffer)[offset:]
    if count < 0 and len(data) % dtype.itemsize:
        raise ValueError(
            f"buffer length ({len(data)} bytes) must be a multiple of element size ({dtype.itemsize})"
        )
    count = len(data) // dtype.itemsize if count < 0 else count
    if count * dtype.itemsize > len(data):
        raise ValueError(
            f"requested buffer length ({count} * {dtype.itemsize} bytes) is more than the buffer has"
        )
    if type(buffer) is bytes:  # which never change
        return from_bytes(data[: count * dtype.itemsize], dtype, [count]).requires_grad_(requires_grad)
    owner, start = (data, 0) if offset % dtype.itemsize else (buffer, offset)
    shared = tensor_over(owner, _bytes_in, False, contiguous_form((count,), dtype.name), start)
    return shared.requires_grad_(requires_grad)


def _bytes_in(buffer: Any) -> memoryview:
    return memoryview(buffer).cast("B")


def legacy_new(kind: DType, device: Any, args: Sequence[Any], **keywords: Any) -> Any:
    """`torch.Tensor(...)`, `FloatTensor(...)` and `.new(...)`: ints are sizes, and a sequence is data."""
    if keywords:
        if args or list(keywords) not in (["data"], ["size"]):
            raise TypeError(
                f"new() received an invalid combination of arguments: {', '.join(keywords)}. "
                "torch.tensor(data) takes dtype and requires_grad"
            )
        args = (keywords["data"] if "data" in keywords else Size(keywords["size"]),)
    if len(args) == 1 and _is_ndarray(args[0]):
        if array_dtype(args[0]) is kind:
            return as_tensor(args[0], device=device)  # which shares the array's memory
        return tensor(args[0], dtype=kind, device=device)
    if len(args) == 1 and isinstance(args[0], Handle) and args[0]._meta.shape:
        if args[0]._meta.dtype is not kind:
            raise TypeError(f"expected a tensor of {kind} (got one of {args[0]._meta.dtype})")
        return run("alias", args[0])
    if len(args) == 1 and not isinstance(args[0], Size) and _is_sequence(args[0]):
        return tensor(args[0], dtype=kind, device=device)
    if len(args) == 1 and not (isinstance(args[0], Size) or hasattr(args[0], "__index__")):
        raise TypeError(f"new(): data must be a sequence (got {type_name(args[0])})")
    return run("torch.empty", *(args or (0,)), dtype=kind, device=device)
