"""`Tensor.to` and its relatives, and the legacy tensor types such as `torch.FloatTensor`."""

from typing import Any

from torchyard_client.core import creation
from torchyard_client.core.catalog import OPERATIONS
from torchyard_client.core.dispatch import call
from torchyard_client.core.handle import Handle
from torchyard_client.core.labels import label_for
from torchyard_client.core.overrides import overridable
from torchyard_client.core.values import DTYPES, PYTHON_DTYPES, device, dtype

_TO = OPERATIONS["Tensor.to"]
SHORT_NAMES = {
    "float": "float32", "double": "float64", "half": "float16", "bfloat16": "bfloat16", "long": "int64",
    "int": "int32", "short": "int16", "char": "int8", "byte": "uint8", "bool": "bool",
    "chalf": "complex32", "cfloat": "complex64", "cdouble": "complex128",
}  # fmt: skip
LEGACY_NAMES = {
    "float32": "Float", "float64": "Double", "float16": "Half", "bfloat16": "BFloat16", "int64": "Long",
    "int32": "Int", "int16": "Short", "int8": "Char", "uint8": "Byte", "bool": "Bool",
    "complex64": "ComplexFloat", "complex128": "ComplexDouble",
}  # fmt: skip


def parse_to(*args: Any, **kwargs: Any) -> tuple[device | None, dtype | None, bool, bool, Any]:
    """The device, dtype, non_blocking, copy and memory_format in any of `to`'s spellings."""
    names = ["device", "dtype", "non_blocking", "copy"]
    first = args[0] if args else kwargs.pop("other", kwargs.pop("tensor", None))
    if isinstance(first, Handle):
        args = (first._meta.device, first._meta.dtype, *args[1:])
    elif isinstance(first, dtype | type):
        names = names[1:]
    given = dict(zip(names, args, strict=False)) | kwargs
    place, kind = given.pop("device", None), given.pop("dtype", None)
    kind = PYTHON_DTYPES.get(kind, kind) if isinstance(kind, type) else kind
    options = given.pop("non_blocking", False), given.pop("copy", False), given.pop("memory_format", None)
    if (
        given
        or len(args) > len(names)
        or not isinstance(kind, dtype | None)
        or not isinstance(place, str | int | device | None)
    ):
        raise TypeError(
            "to() received an invalid combination of arguments; expected (device, dtype), (dtype) or (tensor), "
            "then non_blocking, copy and memory_format"
        )
    return None if place is None else device(place), kind, *options


@overridable
def to(self: Any, *args: Any, **kwargs: Any) -> Any:
    place, kind, _, copy, memory_format = parse_to(*args, **kwargs)
    meta = self._meta
    moves = place is not None and label_for(place) is not meta.device
    if not (moves or copy or memory_format) and (kind is None or kind is meta.dtype):
        return self
    options = {"dtype": kind or meta.dtype, "copy": bool(copy or moves), "memory_format": memory_format}
    return call(_TO, (self,), options | {"device": place if moves else None})


def caster(name: str) -> Any:
    kind = DTYPES[SHORT_NAMES[name]]

    def cast(self: Any, memory_format: Any = None) -> Any:
        if self._meta.dtype is kind and memory_format is None:
            return self
        return call(_TO, (self, kind), memory_format and {"memory_format": memory_format})

    cast.__name__ = cast.__qualname__ = name
    return overridable(cast)


class LegacyType(type):
    dtype: dtype
    is_cuda: bool

    def __call__(cls, *args: Any, device: Any = None, **keywords: Any) -> Any:
        return creation.legacy_new(cls.dtype, device or ("cuda" if cls.is_cuda else "cpu"), args, **keywords)

    def __instancecheck__(cls, instance: Any) -> bool:
        return isinstance(instance, Handle) and type_name(instance) == f"{cls.__module__}.{cls.__name__}"


LEGACY_TYPES = {
    f"{module}.{name}Tensor": LegacyType(
        f"{name}Tensor", (), {"__module__": module, "dtype": DTYPES[kind], "is_cuda": module != "torch"}
    )
    for module in ("torch", "torch.cuda")
    for kind, name in LEGACY_NAMES.items()
}


def legacy_types_in(module: str) -> dict[str, LegacyType]:
    return {kind.__name__: kind for kind in LEGACY_TYPES.values() if kind.__module__ == module}


def type_name(tensor: Handle) -> str:
    meta = tensor._meta
    place = "" if meta.device.type == "cpu" else f"{meta.device.type}."
    name = LEGACY_NAMES.get(meta.dtype.name, meta.dtype.name.capitalize())
    return f"torch.{place}{'' if meta.dense else 'sparse.'}{name}Tensor"


@overridable
def as_type(self: Any, dtype: Any = None, non_blocking: bool = False, **kwargs: Any) -> Any:
    if dtype is None:
        return type_name(self)
    if isinstance(dtype, type) and issubclass(dtype, Handle):
        dtype = "torch.FloatTensor"
    if isinstance(dtype, str):
        if dtype not in LEGACY_TYPES:
            raise ValueError(f"invalid type: '{dtype}'")
        dtype = LEGACY_TYPES[dtype]
    if isinstance(dtype, LegacyType):
        return to(self, "cuda" if dtype.is_cuda else "cpu", dtype.dtype, **kwargs)
    return to(self, dtype=dtype, **kwargs)
