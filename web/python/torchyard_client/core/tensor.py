"""`torch.Tensor`. Most methods come from the catalog; those here are answered without the engine."""

import copy
import struct
from collections.abc import Callable, Iterator
from typing import Any

from torchyard.wire import answers
from torchyard_client.compiled.results import Submittable
from torchyard_client.core import (
    conversion,
    creation,
    gradients,
    hooks,
    indexing,
    keys,
    plans,
    printing,
    reading,
)
from torchyard_client.core.catalog import CATALOG, OPERATIONS
from torchyard_client.core.dispatch import ask, call, functions_in, query, run
from torchyard_client.core.handle import BOOKKEEPING, Handle, meta_of
from torchyard_client.core.modes import modes
from torchyard_client.core.overrides import DisableTorchFunction, overridable
from torchyard_client.core.values import CPU, MEMORY_FORMATS
from torchyard_client.core.views import current_meta
from torchyard_client.session import session

FETCHED_ITERATION = 100_000
"""Iterating over an integer tensor of up to this many elements fetches it once."""


class TensorMeta(type):
    def __getattr__(cls, name: str) -> Any:
        if name in CATALOG["tensor_names"]:
            raise AttributeError(f"Tensor.{name} is not available in Torchyard")
        raise AttributeError(f"type object '{cls.__name__}' has no attribute '{name}'")


def _dimension(dim: Any, count: int) -> int:
    if count == 0:
        raise IndexError(f"Dimension specified as {dim} but tensor has no dimensions")
    if not -count <= dim < count:
        raise IndexError(
            f"Dimension out of range (expected to be in range of [{-count}, {count - 1}], but got {dim})"
        )
    return int(dim)


def _fact(read: Callable[[Any], Any]) -> Any:
    return property(lambda self: read(self._meta))


class Tensor(Handle, Submittable, metaclass=TensorMeta):
    """A handle to a tensor on the engine."""

    __module__ = "torch"
    __slots__ = ()
    __array_priority__ = 1000
    __hash__ = object.__hash__

    def __new__(cls, *args: Any, device: Any = None) -> Any:
        place = modes.default_device if device is None else device
        if len(args) == 1 and isinstance(args[0], Handle):
            made = run("alias", args[0])
        else:
            made = creation.legacy_new(modes.default_dtype, place, args)
        made.__class__ = cls
        return made

    def __getattr__(self, name: str) -> Any:
        if name in CATALOG["tensor_names"]:
            raise AttributeError(f"Tensor.{name} is not available in Torchyard")
        raise AttributeError(f"'{type(self).__name__}' object has no attribute '{name}'", name=name, obj=self)

    # What is known here.

    @property
    def shape(self) -> Any:
        return self._meta.shape

    @property
    def dtype(self) -> Any:
        return self._meta.dtype

    @property
    def device(self) -> Any:
        return self._meta.device

    layout = _fact(lambda meta: meta.layout)
    ndim = _fact(lambda meta: len(meta.shape))
    nbytes = _fact(lambda meta: meta.nbytes)
    itemsize = _fact(lambda meta: meta.dtype.itemsize)
    is_cpu = _fact(lambda meta: meta.device.type == "cpu")
    is_cuda = _fact(lambda meta: meta.device.type == "cuda")
    is_mps = _fact(lambda meta: meta.device.type == "mps")
    is_meta = _fact(lambda meta: meta.device.type == "meta")
    is_sparse = _fact(lambda meta: meta.form.layout == "sparse_coo")
    is_sparse_csr = _fact(lambda meta: meta.form.layout == "sparse_csr")
    is_nested = _fact(lambda meta: meta.form.layout == "nested")
    is_quantized = is_mkldnn = is_xpu = is_xla = is_mtia = is_ipu = is_vulkan = is_maia = volatile = False
    name = None

    def size(self, dim: int | None = None) -> Any:
        shape = self._meta.shape
        return shape if dim is None else tuple.__getitem__(shape, _dimension(dim, len(shape)))

    def stride(self, dim: int | None = None) -> Any:
        strides = self._meta.form.strides
        return strides if dim is None else strides[_dimension(dim, len(strides))]

    def dim(self) -> int:
        return len(self._meta.shape)

    def numel(self) -> int:
        return self._meta.numel

    ndimension, nelement = dim, numel

    def element_size(self) -> int:
        return self._meta.dtype.itemsize

    def is_floating_point(self) -> bool:
        return self._meta.dtype.is_floating_point

    def is_complex(self) -> bool:
        return self._meta.dtype.is_complex

    def is_signed(self) -> bool:
        return self._meta.dtype.is_signed

    def is_conj(self) -> bool:
        return self._meta.form.conj

    def is_neg(self) -> bool:
        return self._meta.form.neg

    def is_inference(self) -> bool:
        return self._meta.form.inference

    def _is_view(self) -> bool:
        return bool(self._meta.form.view & answers.VIEW)

    def get_device(self) -> int:
        return -1 if self._meta.device.index is None else self._meta.device.index

    def is_contiguous(self, memory_format: Any = MEMORY_FORMATS["contiguous_format"]) -> bool:
        if memory_format is MEMORY_FORMATS["contiguous_format"] and self._meta.dense:
            return self._meta.contiguous
        return bool(query("Tensor.is_contiguous", self, memory_format=memory_format))

    def __len__(self) -> int:
        if not self._meta.shape:
            raise TypeError("len() of a 0-d tensor")
        return tuple.__getitem__(self._meta.shape, 0)

    @property
    def _version(self) -> int:
        return int(query("version", self))

    def data_ptr(self) -> int:
        """Not an address, but equal for tensors that start at the same place in the same memory."""
        offset = query("storage_extent", self)[0] if self._offset is None else self._offset
        return (id(self._storage) << 32) + int(offset) if self._meta.numel else 0

    # Reads, which wait for the engine.

    def item(self) -> Any:
        if self._meta.numel == 1 and self._meta.dense and self._meta.device.type != "meta":
            return reading.read_values(self)[0]
        return ask("Tensor.item", self)

    def tolist(self) -> Any:
        return reading.nested(reading.read_values(self), self._meta.shape)

    def _scalar(self, method: str, convert: Callable[[Any], Any], simple: bool) -> Any:
        return convert(self.item()) if simple and self._meta.numel == 1 else ask(f"Tensor.{method}", self)

    def __bool__(self) -> Any:
        return self._scalar("__bool__", bool, True)

    def __float__(self) -> Any:
        return self._scalar("__float__", float, not self.is_complex())

    def __int__(self) -> Any:
        return self._scalar("__int__", int, not self.is_complex())

    def __complex__(self) -> Any:
        return self._scalar("__complex__", complex, True)

    def __index__(self) -> Any:
        if self._meta.numel != 1 or self.is_floating_point() or self.is_complex():
            raise TypeError("only integer tensors of a single element can be converted to an index")
        return int(self.item())

    def __iter__(self) -> Iterator[Any]:
        meta = current_meta(self)
        if not meta.shape:
            raise TypeError("iteration over a 0-d tensor")
        if meta.requires_grad or not meta.dense:
            return iter(tuple(self.unbind(0)))
        if meta.dtype.name == "int64" and meta.numel <= FETCHED_ITERATION and session.recorder is None:
            reading.read_bytes(self)
        return map(self.__getitem__, range(meta.shape[0]))

    def __repr__(self, *, tensor_contents: Any = None) -> str:
        plain = type(self) is Tensor or type(self).__module__ == "torch.nn.parameter"
        return printing.format_tensor(self, "" if plain else type(self).__name__)

    def __format__(self, format_spec: str) -> str:
        if not self._meta.shape and type(self) is Tensor and not self.is_meta:
            return format(self.item(), format_spec)
        return object.__format__(self, format_spec)

    def numpy(self, *, force: bool = False) -> Any:
        from torchyard_client.core.arrays import to_numpy  # which needs NumPy

        return to_numpy(self.detach().cpu().resolve_conj().resolve_neg() if force else self)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        array = self.numpy()
        return array.astype(dtype or array.dtype, copy=bool(copy))

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return creation.tensor(array.astype("uint8") if array.dtype == bool else array)

    # Autograd.

    @property
    def requires_grad(self) -> bool:
        return current_meta(self).requires_grad

    @requires_grad.setter
    def requires_grad(self, value: bool) -> None:
        if value is not self.requires_grad or not self.is_leaf:
            run("set_requires_grad", self, value)

    @property
    def is_leaf(self) -> bool:
        return current_meta(self).form.is_leaf

    @property
    def retains_grad(self) -> bool:
        return self._retains

    grad = property(gradients.get_grad, gradients.set_grad, lambda self: gradients.set_grad(self, None))
    grad_fn = property(hooks.grad_fn)
    retain_grad = gradients.retain_grad
    register_hook = hooks.register_hook
    register_post_accumulate_grad_hook = hooks.register_post_accumulate_grad_hook

    def backward(
        self,
        gradient: Any = None,
        retain_graph: bool | None = None,
        create_graph: bool = False,
        inputs: Any = None,
    ) -> None:
        gradients.backward(self, gradient, retain_graph, create_graph, inputs=inputs)

    @property
    def data(self) -> Any:
        with DisableTorchFunction():
            return run("property.data", self)

    @data.setter
    def data(self, other: Any) -> None:
        if not isinstance(other, Handle):
            raise TypeError(f"Variable data has to be a tensor, but got {type(other).__name__}")
        if other is not self:
            run("set_data", self, other)
            self._meta = meta_of(self._meta.form, other._meta.device)
            self._storage, self._offset, self._read = other._storage, other._offset, None

    # Conversions and copies.

    to = conversion.to
    type = conversion.as_type
    __getitem__ = indexing.get_item
    __setitem__ = indexing.set_item

    @overridable
    def cpu(self, memory_format: Any = None) -> Any:
        return self.to(CPU, memory_format=memory_format)

    @overridable
    def cuda(self, device: Any = None, non_blocking: bool = False, memory_format: Any = None) -> Any:
        return self.to("cuda" if device is None else device, memory_format=memory_format)

    def type_as(self, other: Any) -> Any:
        return self.to(other)

    def set_(self, source: Any = None) -> Any:
        """Only with a tensor or nothing: a storage with a free choice of strides is not offered."""
        if not isinstance(source, Handle | None):
            raise NotImplementedError("Tensor.set_ with a storage is not available in Torchyard")
        if self.requires_grad and modes.grad:
            raise RuntimeError("set_ on a tensor that requires grad needs torch.no_grad()")
        self.data = self.new(0) if source is None else source
        return self

    def new(self, *args: Any, device: Any = None) -> Any:
        if self.is_sparse:
            return run("torch.sparse_coo_tensor", *args, dtype=self.dtype, device=self.device)
        return creation.legacy_new(self.dtype, device or self.device, args)

    def new_tensor(self, data: Any, *, dtype: Any = None, device: Any = None, **options: Any) -> Any:
        return creation.tensor(data, dtype=dtype or self.dtype, device=device or self.device, **options)

    def pin_memory(self, device: Any = None) -> Any:
        """Memory on the engine needs no pinning, nor any sharing between processes."""
        return self

    share_memory_ = pin_memory

    def is_pinned(self, device: Any = None) -> bool:
        return False

    is_shared = is_pinned

    def apply_(self, function: Callable[[Any], Any]) -> Any:
        values = [function(value) for value in reading.read_values(self)]
        return self.copy_(self.new_tensor(values).view(self.shape))

    def as_subclass(self, cls: Any) -> Any:
        made = run("alias", self)
        made.__class__ = cls
        return made

    @staticmethod
    def _make_subclass(cls: Any, data: Any, require_grad: bool = False) -> Any:
        made = run("make_leaf", data, require_grad)
        made.__class__ = cls
        return made

    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if not all(issubclass(cls, kind) for kind in types):
            return NotImplemented
        with DisableTorchFunction():
            return _converted(func(*args, **(kwargs or {})), cls)

    def _attributes(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in BOOKKEEPING}

    def __copy__(self) -> Any:
        made = self._make_subclass(self.__class__, self, self.requires_grad)
        vars(made).update(self._attributes())
        return made

    def __deepcopy__(self, memo: dict[Any, Any]) -> Any:
        if not self.is_leaf:
            raise RuntimeError(
                "Only Tensors created explicitly by the user (graph leaves) support the deepcopy protocol at the moment."
            )
        # Tensors that share memory have copies that share memory.
        shared = memo.setdefault("torch", {})
        made = run("copy_sharing", self, shared.get(self._storage))
        shared.setdefault(self._storage, made)
        made.__class__ = self.__class__
        if self.requires_grad:
            made.requires_grad = True
        memo[id(self)] = made
        if self.grad is not None:
            made.grad = copy.deepcopy(self.grad, memo)
        vars(made).update(copy.deepcopy(self._attributes(), memo))
        return made

    def untyped_storage(self) -> Any:
        from torch.storage import storage_of

        return storage_of(self)

    def storage(self) -> Any:
        from torch.storage import TypedStorage

        return TypedStorage(self.untyped_storage(), self.dtype)

    def __reduce_ex__(self, protocol: Any) -> Any:
        from torch.serialization import reduce_tensor

        return reduce_tensor(self)


def _converted(value: Any, cls: Any) -> Any:
    if isinstance(value, Tensor) and not isinstance(value, cls):
        return value.as_subclass(cls)
    if isinstance(value, tuple | list):
        return type(value)(_converted(item, cls) for item in value)
    return value


def _operator(generated: Callable[..., Any]) -> Callable[..., Any]:
    """Python asks the other operand when an operator gives NotImplemented, so that needs no engine."""
    operation = OPERATIONS[f"Tensor.{generated.__name__}"]
    fold = getattr(int, generated.__name__) if generated.__name__ in _FOLDED else None

    def operator(self: Any, other: Any) -> Any:
        kind = type(other)
        if kind not in keys.PLAIN and kind is not float and kind is not int and not _is_operand(other):
            if operation.name != "Tensor.__eq__" or not creation.is_array(other):
                return NotImplemented
            other = creation.tensor(other)  # PyTorch makes this one exception for arrays
        result = call(operation, (self, other))
        if fold and kind is int and type(self) is Tensor and (value := indexing.known_int(self)) is not None:
            value = fold(value, other)
            if abs(value) < 2**63:
                result._storage.data = struct.pack("<q", value)
        return result

    operator.__name__ = operator.__qualname__ = generated.__name__
    return operator


# `data[i : i + 8]` reads `i + 8`, so this arithmetic on an index that has been read is done here too.
_FOLDED = ("__add__", "__radd__", "__sub__", "__rsub__", "__mul__", "__rmul__")
_NOT_BINARY = ("__abs__", "__neg__", "__pos__", "__invert__", "__reversed__", "__contains__")


def _is_operand(value: Any) -> bool:
    if isinstance(value, Handle | int | float | complex) or hasattr(value, "__torch_function__"):
        return True
    return creation.is_array(value) and value.shape == ()


def _as_strided_(self: Any, *args: Any, **kwargs: Any) -> Any:
    run("Tensor.as_strided_", self, *args, **kwargs)
    self._offset = None  # it may have moved to any place in its storage
    return self


def _complete() -> None:
    Tensor.as_strided_ = _as_strided_  # type: ignore[attr-defined]
    for name, function in functions_in("Tensor", "torch").items():
        if name not in vars(Tensor):
            binary = name.endswith("__") and name not in _NOT_BINARY
            setattr(Tensor, name, _operator(function) if binary else function)
    for name, function in functions_in("property", "torch").items():
        if name != "data":
            setter = (
                (lambda self, value, part=function: part(self).copy_(value))
                if name in ("real", "imag")
                else None
            )
            setattr(Tensor, name, property(function, setter))
    for name in conversion.SHORT_NAMES:
        setattr(Tensor, name, conversion.caster(name))
    plans.tensor_class = Tensor
    keys.PLAIN.add(Tensor)


_complete()
