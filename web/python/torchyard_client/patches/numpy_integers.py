"""What remains to be done in Python, once `numpy_core` has given NumPy a default integer of 64 bits.

Indices and counts, such as those of `argmax` and `bincount`, have the size of a pointer. They are widened for the
script, since they become labels and factors. They are left alone for a package with compiled code, which may hand
them to a function that takes 32 bits only. The other way round, a few functions refuse 64-bit indices, and get
them narrowed.
"""

import functools
import gc
import sys
from collections.abc import Callable
from pathlib import Path
from types import FrameType, ModuleType, SimpleNamespace
from typing import Any

Function = Callable[..., Any]

# These say `dtype=np.intp` in Python: for count_nonzero, unique and histogram.
_COUNTING_MODULES = ("_core.numeric", "lib._arraysetops_impl", "lib._histograms_impl")
_GIVING_INDICES = ("bincount", "count_nonzero", "lexsort", "ravel_multi_index", "unravel_index")
_METHODS_GIVING_INDICES = ("argmax", "argmin", "argpartition", "argsort", "nonzero", "searchsorted")
_DRAWING_COUNTS = (
    "binomial", "geometric", "hypergeometric", "logseries", "multinomial", "negative_binomial", "poisson",
    "random_integers",
)  # fmt: skip
_LARGEST_INT32 = 2**31 - 1

np: Any = None


def widen_compiled_functions(core: Any) -> None:
    """Before NumPy's Python imports them, so that it builds on these."""
    global np
    np = sys.modules["numpy"]
    for name in _GIVING_INDICES:
        setattr(core, name, _giving_indices(getattr(core, name)))
    choose_between, find = core.where, _giving_indices(core.where)

    @functools.wraps(choose_between)
    def where(*args: Any, **kwargs: Any) -> Any:
        return (find if len(args) == 1 else choose_between)(*args, **kwargs)

    core.where = where


def widen_aliases(aliases: Any) -> None:
    signed, unsigned = aliases.allTypes["int64"], aliases.allTypes["uint64"]
    aliases.allTypes.update(int_=signed, uint=unsigned)
    aliases.sctypeDict.update(int_=signed, uint=unsigned, int=signed)


def widen_methods() -> None:
    for name in _METHODS_GIVING_INDICES:
        _replace_method(np.ndarray, name, _giving_indices)
    for owner, name, position, keyword in (
        (np.ndarray, "choose", 0, ""),
        (np.ndarray, "put", 1, "indices"),
        (np.ndarray, "repeat", 1, "repeats"),
        (np.ndarray, "searchsorted", 3, "sorter"),
        (np.ufunc, "reduceat", 2, "indices"),
    ):
        _replace_method(owner, name, functools.partial(_taking_indices, position=position, keyword=keyword))
    for name in _COUNTING_MODULES:
        widen_counts(sys.modules[f"numpy.{name}"])
    # Histograms look up the unsigned twin of `long` under these names.
    vars(sys.modules["numpy.lib._histograms_impl"].np).update(int_=np.long, uint=np.ulong)
    _widen_long()


def widen_counts(module: Any) -> None:
    module.np = _Counting()


def widen_random(mtrand: Any) -> None:
    """`np.random`'s functions and `RandomState` draw C's `long`. `Generator` draws 64 bits everywhere."""
    mtrand.np = _Numpy(long=np.dtype("l").type)  # it fills arrays of this type through a pointer
    wrappers: dict[str, Callable[[Function], Function]] = {
        **dict.fromkeys(_DRAWING_COUNTS, _drawing_counts),
        "binomial": lambda draw: _drawing_counts(_taking_indices(draw, 1, "n")),
        "choice": _drawing_from_range,
        "permutation": _drawing_from_range,
        "randint": _randint,
        "tomaxint": _tomaxint,
        "zipf": _zipf,
    }
    for name, wrapper in wrappers.items():
        _replace_method(mtrand.RandomState, name, wrapper)
        if name in mtrand.__all__:
            setattr(mtrand, name, getattr(mtrand._rand, name))


class _Numpy(SimpleNamespace):
    """Stands for `np` in one of NumPy's modules, with other values for a few names."""

    def __getattr__(self, name: str) -> Any:
        value = vars(self)[name] = getattr(np, name)
        return value


class _Counting(_Numpy):
    @property
    def intp(self) -> Any:
        return np.intp if _is_for_compiled_code() else np.int64


def _widen_long() -> None:
    """To a script `np.long` is another name for int64, and to compiled code it is C's type."""
    types = {"long": (vars(np).pop("long"), np.int64), "ulong": (vars(np).pop("ulong"), np.uint64)}
    find_others = np.__getattr__

    def find(name: str) -> Any:
        if name not in types:
            return find_others(name)
        narrow, wide = types[name]
        return narrow if _is_for_compiled_code() else wide

    np.__getattr__ = find


def _is_for_compiled_code() -> bool:
    frame: FrameType | None = sys._getframe(2)
    while frame is not None:
        module = frame.f_globals.get("__name__", "")
        if module != __name__ and (package := module.partition(".")[0]) != "numpy":
            return _has_compiled_code(package)
        frame = frame.f_back
    return False


@functools.cache
def _has_compiled_code(package: str) -> bool:
    folders = vars(sys.modules.get(package) or ModuleType(package)).get("__path__", ())
    return any(any(Path(folder).rglob("*.so")) for folder in folders)


def _replace_method(owner: type, name: str, wrapper: Callable[[Function], Function]) -> None:
    """A compiled class refuses `setattr`, so this writes to the dictionary behind it."""
    (methods,) = gc.get_referents(vars(owner))
    methods[name] = functools.wraps(methods[name])(wrapper(methods[name]))
    vars(sys)["_clear_internal_caches"]()


def _wide(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_wide, value))
    is_narrow = isinstance(value, (np.ndarray, np.generic)) and value.dtype == np.intp
    return value.astype(np.int64) if is_narrow else value


def _narrow(value: Any) -> Any:
    if not isinstance(value, np.ndarray):
        if not hasattr(value, "__array__"):
            return value
        value = np.asanyarray(value)  # a NumPy scalar, a tensor or a column of pandas
    if value.dtype.kind not in "iu" or np.can_cast(value.dtype, np.intp):
        return value
    narrow = value.astype(np.intp)
    if (narrow != value).any():
        raise OverflowError(f"In the browser, NumPy takes indices and counts up to {_LARGEST_INT32} here")
    return narrow


def _giving_indices(function: Function) -> Function:
    @functools.wraps(function)
    def giving(*args: Any, **kwargs: Any) -> Any:
        if _is_for_compiled_code():
            return function(*args, **kwargs)
        result = function(*args, **kwargs)
        is_out = result is kwargs.get("out") or any(result is argument for argument in args)
        return result if is_out else _wide(result)

    return giving


def _taking_indices(function: Function, position: int, keyword: str) -> Function:
    def taking(*args: Any, **kwargs: Any) -> Any:
        if position < len(args):
            args = (*args[:position], _narrow(args[position]), *args[position + 1 :])
        elif keyword in kwargs:
            kwargs[keyword] = _narrow(kwargs[keyword])
        return function(*args, **kwargs)

    return taking


def _drawing_counts(draw: Function) -> Function:
    def drawing(*args: Any, **kwargs: Any) -> Any:
        counts = draw(*args, **kwargs)
        # A count that does not fit comes out as one end of the range.
        if draw.__name__ != "random_integers" and np.any((counts == _LARGEST_INT32) | (counts < 0)):
            raise OverflowError("This draw needs over 32 bits. In the browser, use np.random.default_rng()")
        return _wide(counts)

    return drawing


def _drawing_from_range(draw: Function) -> Function:
    """Given an array in place of a number, these give its own elements, whose type must stay."""

    def drawing(self: Any, *args: Any, **kwargs: Any) -> Any:
        drawn = draw(self, *args, **kwargs)
        source = args[0] if args else kwargs.get("a", kwargs.get("x"))
        is_array = hasattr(source, "__len__") and getattr(source, "shape", None) != ()
        return drawn if is_array else _wide(drawn)

    return drawing


def _randint(draw: Function) -> Function:
    def randint(self: Any, low: Any, high: Any = None, size: Any = None, dtype: Any = int) -> Any:
        drawn = draw(self, low, high, size, np.int64 if dtype is int else dtype)
        return int(drawn) if dtype is int and isinstance(drawn, np.generic) else drawn

    return randint


def _tomaxint(_: Function) -> Function:
    def tomaxint(self: Any, size: Any = None) -> Any:
        drawn = (self.randint(2**64, size=size, dtype=np.uint64) >> 1).astype(np.int64)
        return int(drawn) if size is None else drawn

    return tomaxint


def _zipf(draw: Function) -> Function:
    """NumPy rejects draws that do not fit a `long`, which would cut off the long tail. This is Devroye's method too."""

    def draw_one(self: Any, a: float) -> int:
        while True:
            u, v = 1 - self.random_sample(), self.random_sample()
            try:
                x = int(u ** (-1 / (a - 1)))
            except OverflowError:
                continue
            t, b = (1 + 1 / x) ** (a - 1), 2 ** (a - 1)
            if x < 2**63 and v * x * (t - 1) / (b - 1) <= t / b:
                return x

    def zipf(self: Any, a: Any, size: Any = None) -> Any:
        if not np.all(np.greater(a, 1) & np.less(a, 64)):
            return _wide(draw(self, a, size))  # NumPy's own error, or a tail of no length
        exponents = np.asarray(a, float) if size is None else np.broadcast_to(np.asarray(a, float), size)
        drawn = [draw_one(self, each) for each in exponents.ravel().tolist()]
        if size is None and not exponents.ndim:
            return drawn[0]
        return np.array(drawn, np.int64).reshape(exponents.shape)

    return zipf
