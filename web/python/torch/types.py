"""Type aliases."""

import builtins
import os
from collections.abc import Sequence
from typing import IO

from torch import Size, SymBool, SymFloat, SymInt, Tensor, device, dtype, layout

_bool, _int, _float, _str = builtins.bool, builtins.int, builtins.float, builtins.str
_dtype, _device, _layout = dtype, device, layout
_size = Size | list[int] | tuple[int, ...]
_Number = (int, float, bool)
_TensorOrTensors = Tensor | Sequence[Tensor]
_TensorOrOptionalTensors = Tensor | Sequence[Tensor | None]
Number = int | float | bool
Device = device | str | int | None
FileLike = str | os.PathLike[str] | IO[bytes]
py_sym_types = (SymInt, SymFloat, SymBool)
