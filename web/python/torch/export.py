"""`torch.export`, of which there is only `Dim`, for the `dynamic_shapes` of `torch.onnx.export`."""

import dataclasses
from typing import ClassVar

from torch._refusals import missing_from, refused, refused_class

_ADVICE = "use torch.onnx.export or torch.jit.trace"

export, load, save = (refused(f"torch.export.{name}", _ADVICE) for name in ("export", "load", "save"))
ExportedProgram = refused_class("torch.export.ExportedProgram", _ADVICE)
__getattr__ = missing_from(__name__)


@dataclasses.dataclass(frozen=True)
class Dim:
    """A dimension that may have other sizes. ONNX keeps its name, and not its bounds."""

    name: str
    _: dataclasses.KW_ONLY
    min: int | None = None
    max: int | None = None

    AUTO: ClassVar["Dim"]
    DYNAMIC: ClassVar["Dim"]
    STATIC: ClassVar[None] = None

    def __add__(self, number: int) -> "Dim":
        return Dim(f"{self.name} + {number}")

    def __sub__(self, number: int) -> "Dim":
        return Dim(f"{self.name} - {number}")

    def __mul__(self, number: int) -> "Dim":
        return Dim(f"{number}*{self.name}")

    __radd__, __rmul__ = __add__, __mul__


Dim.AUTO, Dim.DYNAMIC = Dim(""), Dim("")


def dims(*names: str, min: int | None = None, max: int | None = None) -> tuple[Dim, ...]:
    return tuple(Dim(name, min=min, max=max) for name in names)
