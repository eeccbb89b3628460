"""Gives the browser's NumPy a default integer of 64 bits, by changing a few instructions before they are loaded.

NumPy takes its default integer from the size of a pointer, which in WebAssembly is 32 bits. It makes that choice
in compiled code, where no Python wrapper could reach `mask * 1000`, `a.astype(int)` or `np.add.reduce`. So at each
such place the type `long` becomes `long long`. What addresses memory keeps its 32 bits, so packages that were
compiled against NumPy see the same interface.

The offsets are those of the one build that requirements/browser.txt pins. For another build, find the functions
named below in the output of `wasm-objdump -d`. tests/browser/worker/test_numpy.py has an expression for each.
"""

import functools
import zlib
from pathlib import Path
from types import ModuleType

_CHECKSUM = 0x33DA3FF0

_LONG_LONG = "41 09"  # i32.const NPY_LONGLONG, in place of NPY_LONG
_INT64_CLASS = "23 cf01"  # global.get _LongLong_dtype, in place of _Intp_dtype
_UINT64_CLASS = "23 d001"
_NOP = " 01"

_EDITS = {
    # discover_descriptor_from_pylong: np.array([-1]), np.array([1])
    0x09CC12: _LONG_LONG,
    0x09CC36: _LONG_LONG,
    # int_default_descriptor: np.result_type(1)
    0x09CC56: _LONG_LONG,
    # int_common_dtype: mask * 1000
    0x09CC82: _INT64_CLASS,
    # PyArray_ArangeObj: np.arange(np.int8(5))
    0x0B8D02: _LONG_LONG,
    # _convert_from_type: dtype=int
    0x0C2A21: _LONG_LONG,
    # zero_pyint_like_arr and mark_pyscalar_operand: what stands for a Python int while a ufunc picks its loop
    0x118068: _LONG_LONG,
    0x1AFAC8: _LONG_LONG,
    # try_trivial_scalar_call: np.square(100_000) takes the way of an int that is too large for this shortcut
    0x1ABAF4: "1a 41 00" + 2 * _NOP,
    # reducelike_promote_and_resolve: sums and products of bools, and of integers of up to seven bytes.
    # The numbers of the signed types are the odd ones.
    0x1B5EC8: _INT64_CLASS,
    0x1B5ED6: "41 07",
    0x1B5EDB: f"{_INT64_CLASS} {_UINT64_CLASS} 20 0c 41 01 71 1b" + 20 * _NOP,
}


def widen(inside_numpy: ModuleType) -> None:
    """Call with any module at the top of the `numpy` package, before `numpy._core` is imported."""
    _widen(Path(str(inside_numpy.__file__)).parent)


@functools.cache
def _widen(folder: Path) -> None:
    path = next(folder.glob("_core/_multiarray_umath.*.so"), None)
    code = bytearray(path.read_bytes() if path else b"")
    if path is None or zlib.crc32(code) != _CHECKSUM:
        raise ImportError(
            "This is not the NumPy that comes with Torchyard, so its integers would overflow at 32 bits. "
            "The server's owner can remove it with `torchyard packages remove numpy`."
        )
    for offset, text in _EDITS.items():
        instructions = bytes.fromhex(text)
        code[offset : offset + len(instructions)] = instructions
    path.write_bytes(code)
