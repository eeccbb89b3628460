"""PyTorch's small value types: dtype, device, layout, memory format and Size."""

import math
import operator
import re
from collections.abc import Iterable
from typing import Any, ClassVar, Self

from torchyard.wire import catalog
from torchyard_client.core.catalog import CATALOG


class Named:
    """One of a fixed set of constants, which is its own copy and pickles as `torch.<name>`."""

    tag: ClassVar[str]

    def __init__(self, name: str) -> None:
        self.name = name

    def __repr__(self) -> str:
        return f"torch.{self.name}"

    def __reduce__(self) -> str:
        return self.name


class dtype(Named):
    __module__ = "torch"
    tag = "dtype"

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.itemsize = catalog.DTYPES[name]
        self.is_floating_point = "float" in name
        self.is_complex = "complex" in name
        self.is_signed = not name.startswith(("uint", "bool"))

    def to_real(self) -> "dtype":
        return DTYPES[f"float{self.itemsize * 4}"] if self.is_complex else self

    def to_complex(self) -> "dtype":
        if self.is_floating_point:
            return DTYPES["complex64" if self.name == "bfloat16" else f"complex{self.itemsize * 16}"]
        return self


class layout(Named):
    __module__ = "torch"
    tag = "layout"


class memory_format(Named):
    __module__ = "torch"
    tag = "memory_format"


class qscheme(Named):
    """Only ever an annotation, since no tensor is quantized."""

    __module__ = "torch"


class RefusedType(Named):
    """`torch.testing` has tolerances for these dtypes. The engine refuses them by name."""

    tag = "dtype"


DTYPES = {name: dtype(name) for name in catalog.DTYPES}
LAYOUTS = {name: layout(name) for name in catalog.LAYOUTS}
MEMORY_FORMATS = {name: memory_format(name) for name in catalog.MEMORY_FORMATS}
PYTHON_DTYPES = {
    float: DTYPES["float64"],
    int: DTYPES["int64"],
    bool: DTYPES["bool"],
    complex: DTYPES["complex128"],
}

_DEVICE_TYPES = ("cpu", "cuda", "mps", "meta", "xpu", "xla", "hpu", "mtia", "privateuseone")


class device:
    """A label. Every tensor lives on the engine's device, whatever the script calls it."""

    __module__ = "torch"
    __slots__ = ("index", "type")
    type: str
    index: int | None

    def __new__(cls, type: Any, index: int | None = None) -> Self:
        if isinstance(type, device):
            index, type = type.index, type.type
        elif isinstance(type, int) and not isinstance(type, bool):
            type, index = "cuda", type
        elif not isinstance(type, str):
            raise TypeError(f"device() takes a str, an int or a torch.device, not {type.__class__.__name__}")
        elif match := re.fullmatch(r"([a-zA-Z_]+):(0|[1-9]\d*)", type):
            if index is not None:
                raise RuntimeError(
                    f"type (string) must not include an index because index was passed explicitly: {type}"
                )
            type, index = match[1], int(match[2])
        elif not re.fullmatch(r"[a-zA-Z_]+", type):
            raise RuntimeError(f"Invalid device string: '{type}'")
        if type not in _DEVICE_TYPES:
            raise RuntimeError(
                f"Expected one of {', '.join(_DEVICE_TYPES)} device type at start of device string: {type}"
            )
        if index is not None and index < 0:
            raise RuntimeError("Device index must not be negative")
        self = super().__new__(cls)
        self.type, self.index = type, index
        return self

    def __eq__(self, other: object) -> bool:
        return isinstance(other, device) and (self.type, self.index) == (other.type, other.index)

    def __hash__(self) -> int:
        return hash((self.type, self.index))

    def __str__(self) -> str:
        return self.type if self.index is None else f"{self.type}:{self.index}"

    def __repr__(self) -> str:
        return f"device(type='{self.type}'" + (")" if self.index is None else f", index={self.index})")

    def __reduce__(self) -> tuple[Any, ...]:
        return device, (self.type,) if self.index is None else (self.type, self.index)

    def __enter__(self) -> Self:
        from torchyard_client.core.modes import modes  # which holds devices

        modes.push_device(self)
        return self

    def __exit__(self, *_: object) -> None:
        from torchyard_client.core.modes import modes

        modes.pop_device()


CPU = device("cpu")


class Size(tuple[int, ...]):
    __module__ = "torch"
    __slots__ = ()

    def __new__(cls, sizes: Iterable[Any] = ()) -> Self:
        checked = []
        for position, size in enumerate(sizes):
            if not hasattr(size, "__index__"):
                raise TypeError(
                    f"torch.Size() takes an iterable of 'int' (item {position} is '{type(size).__name__}')"
                )
            checked.append(operator.index(size))
        return super().__new__(cls, checked)

    def numel(self) -> int:
        return math.prod(self)

    def __repr__(self) -> str:
        return f"torch.Size({list(self)})"

    def __getitem__(self, index: Any) -> Any:
        item = tuple.__getitem__(self, index)
        return tuple.__new__(Size, item) if type(index) is slice else item

    def __add__(self, other: Any) -> Any:
        return Size((*self, *other)) if isinstance(other, tuple) else NotImplemented

    def __radd__(self, other: Any) -> Any:
        return Size((*other, *self)) if isinstance(other, tuple) else NotImplemented

    def __mul__(self, count: Any) -> Any:
        return Size(tuple(self) * count)

    __rmul__ = __mul__

    def __reduce__(self) -> tuple[Any, ...]:
        return Size, (tuple(self),)


class _Limits:
    def _load(self, kind: dtype) -> None:
        limits = dict(CATALOG["limits"][kind.name])
        self._text = limits.pop("text")
        vars(self).update(limits)

    def __repr__(self) -> str:
        return str(self._text)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)


class finfo(_Limits):
    __module__ = "torch"

    def __init__(self, type: Any = None) -> None:
        from torchyard_client.core.modes import modes

        kind = modes.default_dtype if type is None else PYTHON_DTYPES.get(type, type)
        if not (isinstance(kind, dtype) and (kind.is_floating_point or kind.is_complex)):
            raise TypeError(
                "torch.finfo() requires a floating point input type. Use torch.iinfo to handle 'torch.finfo'"
            )
        self._load(kind)


class iinfo(_Limits):
    __module__ = "torch"

    def __init__(self, type: Any) -> None:
        kind = PYTHON_DTYPES.get(type, type)
        if not (isinstance(kind, dtype) and "int" in kind.name):
            raise TypeError(
                "torch.iinfo() requires an integer input type. Use torch.finfo to handle 'torch.iinfo'"
            )
        self._load(kind)
