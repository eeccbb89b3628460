"""`torch.Tensor`. Most methods come from the catalog; those here are answered without the engine."""

from collections.abc import Callable, Iterator
from typing import Any

from torchyard.wire import answers
from torchyard_client.core import (
    conversion,
    creation,
    deferred,
    gradients,
    hooks,
    indexing,
    keys,
    operators,
    plans,
    printing,
    read_only,
    reading,
)
from torchyard_client.core.catalog import CATALOG
from torchyard_client.core.copies import Copyable
from torchyard_client.core.dispatch import ask, functions_in, query, run
from torchyard_client.core.handle import Handle, meta_for
from torchyard_client.core.legacy import LegacyMethods
from torchyard_client.core.modes import modes
from torchyard_client.core.overrides import DisableTorchFunction, overridable
from torchyard_client.core.results import Submittable
from torchyard_client.core.unavailable import TensorMeta, Unavailable
from torchyard_client.core.values import CPU, MEMORY_FORMATS
from torchyard_client.core.views import current_meta
from torchyard_client.transport.session import session

FETCHED_ITERATION = 100_000
"""Iterating over an integer tensor of up to this many elements fetches it once."""


def _dimension(dim: Any, count: int) -> int:
    if count == 0:
        raise IndexError(f"Dimension specified as {dim} but tensor has no dimensions")
    if not -count <= dim < count:
        raise IndexError(
            f"Dimension out of range (expected to be in range of [{-count}, {count - 1}], but got {dim})"
        )
    return int(dim)


class Tensor(Handle, Submittable, Copyable, LegacyMethods, Unavailable, metaclass=TensorMeta):
    """A handle to a tensor on the engine."""

    __module__ = "torch"
    __slots__ = ()
    __array_priority__ = 1000
    __hash__ = object.__hash__

    def __new__(cls, *args: Any, device: Any = None, **keywords: Any) -> Any:
        place = modes.default_device if device is None else device
        if len(args) == 1 and isinstance(args[0], Handle):
            made = run("alias", args[0])
        else:
            made = creation.legacy_new(modes.default_dtype, place, args, **keywords)
        made.__class__ = cls
        return made

    def __init_subclass__(cls, **options: Any) -> None:
        # It would never be called, and the subclass would silently compute as a plain tensor does.
        if "__torch_dispatch__" in vars(cls):
            raise NotImplementedError(
                "__torch_dispatch__ is not available in Torchyard; __torch_function__ is"
            )
        super().__init_subclass__(**options)

    @property
    def _id(self) -> int:
        return self._known_id or deferred.send(self)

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

    layout = property(lambda self: self._meta.layout)
    ndim = property(lambda self: len(self._meta.shape))
    nbytes = property(lambda self: self._meta.nbytes)
    itemsize = property(lambda self: self._meta.dtype.itemsize)
    is_cpu = property(lambda self: self._meta.device.type == "cpu")
    is_cuda = property(lambda self: self._meta.device.type == "cuda")
    is_mps = property(lambda self: self._meta.device.type == "mps")
    is_meta = property(lambda self: self._meta.device.type == "meta")
    is_sparse = property(lambda self: self._meta.form.layout == "sparse_coo")
    is_sparse_csr = property(lambda self: self._meta.form.layout == "sparse_csr")
    is_nested = property(lambda self: self._meta.form.layout == "nested")
    is_quantized = is_mkldnn = is_xpu = is_xla = is_mtia = is_ipu = is_vulkan = is_maia = False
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

    def __dlpack__(self, **options: Any) -> Any:
        return self.numpy().__dlpack__(**options)

    def __dlpack_device__(self) -> Any:
        return self.numpy().__dlpack_device__()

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
    def output_nr(self) -> int:
        return int(query("output_number", self))

    @property
    def retains_grad(self) -> bool:
        return self._retains

    grad = property(gradients.get_grad, gradients.set_grad, lambda self: gradients.set_grad(self, None))
    _grad = grad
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
            self._meta = meta_for(self._meta.form, other._meta.device)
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

    def new_tensor(self, data: Any, *, dtype: Any = None, device: Any = None, **options: Any) -> Any:
        return creation.tensor(data, dtype=dtype or self.dtype, device=device or self.device, **options)

    def pin_memory(self, device: Any = None) -> Any:
        """Memory on the engine needs no pinning, but a script may count on getting a copy."""
        return run("Tensor.clone", self)

    def share_memory_(self) -> Any:
        self._storage.shared = True
        return self

    def record_stream(self, stream: Any) -> None:
        """All streams are one, so no other can still be using this memory."""

    def is_pinned(self, device: Any = None) -> bool:
        return False

    def is_shared(self) -> bool:
        return self._storage.shared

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


def _converted(value: Any, cls: Any) -> Any:
    if isinstance(value, Tensor) and not isinstance(value, cls):
        return value.as_subclass(cls)
    if isinstance(value, tuple | list):
        return type(value)(_converted(item, cls) for item in value)
    return value


def _as_strided_(self: Any, *args: Any, **kwargs: Any) -> Any:
    run("Tensor.as_strided_", self, *args, **kwargs)
    self._offset = None  # it may have moved to any place in its storage
    return self


def _complete() -> None:
    Tensor.as_strided_ = _as_strided_  # type: ignore[attr-defined]
    for name, function in functions_in("Tensor", "torch").items():
        if name not in vars(Tensor):
            binary = name.endswith("__") and name not in operators.NOT_BINARY
            setattr(Tensor, name, operators.binary_operator(function) if binary else function)
    for name, function in functions_in("property", "torch").items():
        if name != "data":
            setter = (
                (lambda self, value, part=function: part(self).copy_(value))
                if name in ("real", "imag")
                else None
            )
            setattr(Tensor, name, property(function, setter))
    for name in read_only.SPARSE_INDICES:
        setattr(Tensor, name, read_only.giving_indices(getattr(Tensor, name)))
    for name in conversion.SHORT_NAMES:
        setattr(Tensor, name, conversion.caster(name))
    for name, text in CATALOG["method_docs"].items():
        getattr(Tensor, name).__doc__ = text
    plans.tensor_class = Tensor
    keys.PLAIN.add(Tensor)


_complete()
