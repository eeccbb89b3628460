"""How to make a worker's copy of an object that keeps its state where neither its attributes nor pickle show it.

A recipe is a function and its arguments. Each worker calls the function on its own copies of the arguments.
"""

import _csv
import functools
import gc
import inspect
import io
import itertools
import operator
import os
import sys
import threading
import types
import weakref
from collections.abc import Callable
from typing import Any

from torchyard_client.core.generators import Generator

Recipe = tuple[Any, ...] | None
"""None for an object that the workers can have in common."""

RECIPES: dict[type, Callable[[Any], Recipe]] = {}
_PIECE = 2**16


def _recipe(*kinds: type) -> Callable[[Callable[[Any], Recipe]], None]:
    return lambda function: RECIPES.update(dict.fromkeys(kinds, function))


def _held_by(value: Any) -> list[Any]:
    return [part for part in gc.get_referents(value) if not isinstance(part, type)]


@_recipe(Generator)
def _random_generator(generator: Any) -> Recipe:
    return None if generator._default else (generator.clone_state().clone_state,)


@_recipe(types.MethodType)
def _method(method: Any) -> Recipe:
    return types.MethodType, method.__func__, method.__self__


@_recipe(types.BuiltinMethodType, types.MethodWrapperType)
def _built_in_method(method: Any) -> Recipe:
    bound = not isinstance(method.__self__, types.ModuleType | type | None)
    return (getattr, method.__self__, method.__name__) if bound else None


@_recipe(type({}.keys()), type({}.values()), type({}.items()))
def _view(view: Any) -> Recipe:
    return operator.methodcaller(type(view).__name__.removeprefix("dict_")), *_held_by(view)


@_recipe(types.MappingProxyType)
def _proxy(proxy: Any) -> Recipe:
    return types.MappingProxyType, *_held_by(proxy)


@_recipe(memoryview)
def _memory(view: Any) -> Recipe:
    whole = not view.readonly and view.c_contiguous and view.nbytes == memoryview(view.obj).nbytes
    return (_cast, view.obj, view.format, view.shape) if whole and view.nbytes else None


def _cast(buffer: Any, code: Any, shape: Any) -> Any:
    return memoryview(buffer).cast("B").cast(code, shape)


@_recipe(weakref.ref)
def _reference(reference: Any) -> Recipe:
    return None if (target := reference()) is None else (weakref.ref, target)


@_recipe(weakref.WeakKeyDictionary, weakref.WeakValueDictionary)
def _weak_dict(weak: Any) -> Recipe:
    return type(weak), list(weak.items())


@_recipe(threading.local)
def _thread_local(local: Any) -> Recipe:
    return _local_with, dict(vars(local))


def _local_with(attributes: dict[str, Any]) -> Any:
    local = threading.local()
    vars(local).update(attributes)
    return local


# Iterators


@_recipe(itertools.count)
def _count(count: Any) -> Recipe:
    numbers = repr(count).removeprefix("count(")[:-1].split(", ")
    if all(number.lstrip("-").isdigit() for number in numbers):
        return itertools.count, *map(int, numbers)
    return itertools.count, *_held_by(count)


@_recipe(itertools.chain)
def _chain(chain: Any) -> Recipe:
    """It holds the iterables that are still to come, and then the one that it is in."""
    parts = _held_by(chain)
    return (_chain_on, *parts) if parts else None


def _chain_on(coming: Any, current: Any = ()) -> Any:
    return itertools.chain(current, itertools.chain.from_iterable(coming))


@_recipe(itertools.cycle)
def _cycle(cycle: Any) -> Recipe:
    *source, seen = _held_by(cycle)
    if source:
        return _cycle_on, source[0], list(seen)
    return itertools.cycle, [next(cycle) for _ in seen]  # which ends where it began


def _cycle_on(source: Any, seen: list[Any]) -> Any:
    for item in source:
        seen.append(item)
        yield item
    yield from itertools.cycle(seen)


@_recipe(type(_csv.reader([])))
def _csv_reader(reader: Any) -> Recipe:
    return _csv.reader, next(part for part in _held_by(reader) if hasattr(part, "__next__")), reader.dialect


def unstarted(generator: Any) -> Recipe:
    """A generator that has not begun is no more than a function and its arguments."""
    frame = generator.gi_frame
    return functools.partial(_restart, generator.gi_code, frame.f_globals), dict(frame.f_locals)


def _restart(code: types.CodeType, namespace: dict[str, Any], values: dict[str, Any]) -> Any:
    cells = tuple(
        types.CellType(values[name]) if name in values else types.CellType() for name in code.co_freevars
    )
    names, rest, keywords = inspect.getargs(code)
    positional = [*(values[name] for name in names[: code.co_argcount]), *values.get(rest or "", ())]
    named = {name: values[name] for name in names[code.co_argcount :]} | values.get(keywords or "", {})
    return types.FunctionType(code, namespace, closure=cells)(*positional, **named)


# Files


@_recipe(io.BufferedReader, io.TextIOWrapper)
def _file(file: Any) -> Recipe:
    """Processes have a file's position in common, but each has its own copy of what was read ahead.

    So a file that the script has begun to read is opened again, and any other is shared.
    """
    try:
        if file.writable() or not os.path.samestat(os.stat(os.fspath(file.name)), os.fstat(file.fileno())):
            return None
        position = _position(file)
    except (AttributeError, OSError, TypeError, ValueError):  # it is closed or deleted, or no ordinary file
        return None
    if not position or file in _shared_files:
        _shared_files.add(file)
        return None
    if type(file) is io.BufferedReader:
        return _opened, file.name, position, {"mode": "rb"}
    file.seek(0)
    newline = "" if "\r" in file.read(_PIECE) else None  # which a file does not tell
    file.seek(position)
    return (
        _opened,
        file.name,
        position,
        {"encoding": file.encoding, "errors": file.errors, "newline": newline},
    )


_shared_files: weakref.WeakSet[Any] = weakref.WeakSet()


def _position(file: Any) -> Any:
    def rest() -> int:
        return sum(map(len, iter(functools.partial(file.read, _PIECE), "")))

    try:
        return file.tell()
    except OSError:  # a text file does not tell after `next`
        if not file.seekable():
            raise
    left = rest()
    file.seek(0)
    taken = rest() - left
    file.seek(0)
    for start in range(0, taken, _PIECE):
        file.read(min(_PIECE, taken - start))
    return file.tell()


def _opened(name: Any, position: int, options: dict[str, Any]) -> Any:
    file = open(name, **options)  # noqa: SIM115
    file.seek(position)
    return file


# Caches


@_recipe(type(functools.cache(len)))
def _cached_function(cached: Any) -> Recipe:
    """The cache holds its keys and results in turn, oldest first, or in one dict if it has no limit."""
    parts, count = gc.get_referents(cached), cached.cache_info().currsize
    options = cached.cache_parameters()
    if options["maxsize"] is None:
        results = list(next(part for part in parts if type(part) is dict).items())
    else:
        links = parts[1 : 1 + 3 * count]  # after its class, and each with its own
        results = list(zip(links[::3], links[1::3], strict=True))
    return _filled_cache, cached.__wrapped__, options, results


def _keyword_mark() -> Any:
    probe: Any = functools.cache(dict)
    probe(keyword=0)
    (key,) = next(part for part in gc.get_referents(probe) if type(part) is dict)
    return key[0]


_KEYWORD_MARK = _keyword_mark()


def _filled_cache(function: Any, options: dict[str, Any], results: list[tuple[Any, Any]]) -> Any:
    known: list[Any] = []

    @functools.wraps(function)
    def compute(*args: Any, **kwargs: Any) -> Any:
        return known.pop() if known else function(*args, **kwargs)

    cached = functools.lru_cache(**options)(compute)
    for key, result in results:
        # A key is the arguments, a mark and each keyword with its value, and then the types if those count.
        parts = key if type(key) is tuple else (key,)
        mark = next((at for at, part in enumerate(parts) if part is _KEYWORD_MARK), None)
        if options["typed"]:
            parts = parts[: len(parts) // 2 if mark is None else len(parts) - (len(parts) + mark - 1) // 3]
        named = () if mark is None else parts[mark + 1 :]
        known[:] = [result]
        cached(*parts[:mark], **dict(zip(named[::2], named[1::2], strict=True)))
    known.clear()
    return cached


# Tables


def table(value: Any) -> Recipe:
    """A pandas DataFrame or Series. Its cells may hold objects, such as arrays, which no copy of it copies."""
    columns = [value] if value.ndim == 1 else [column for _, column in value.items()]
    cells = {at: column.to_numpy(copy=True) for at, column in enumerate(columns) if column.dtype == object}
    return functools.partial(_table_with, _table_with(value, {})), cells


def _table_with(value: Any, cells: dict[int, Any]) -> Any:
    """From pandas 3 on, a shallow copy shares its memory until one of the two is written."""
    pandas = sys.modules["pandas"]
    copy = value.copy(deep=int(pandas.__version__.partition(".")[0]) < 3)
    for at, objects in cells.items():
        column = pandas.Series(objects, copy.index, object, copy.name if copy.ndim == 1 else None, copy=False)
        if copy.ndim == 1:
            return column
        copy.isetitem(at, column)
    return copy
