"""All that a data set can reach, as it was when its workers began. `forks.py` makes each worker's copy from it.

Like a fork, this calls none of the script's methods, such as `__getstate__` or `__deepcopy__`. What never
changes has no entry, and is shared. So is what forked processes also have in common, such as open files.
"""

import collections
import enum
import functools
import inspect
import io
import itertools
import os
import random
import sys
import types
import warnings
from collections.abc import Iterable
from typing import Any, NamedTuple

from torchyard_client.core.handle import Handle, Storage
from torchyard_client.core.internals import attributes_of, meta_of, storage_of
from torchyard_client.interpreter.bytecode import imported_packages
from torchyard_client.interpreter.origins import is_script_file, is_scripts
from torchyard_client.loading import recipes, variables
from torchyard_client.loading.storages import Storages
from torchyard_client.loading.variables import Variable

ATOMS = {type(None), bool, int, float, complex, str, bytes, range, slice, type(...), object, types.CodeType}
_SHARED_PACKAGES = frozenset({
    "_io", "_thread", "asyncio", "concurrent", "ctypes", "js", "logging", "mmap", "multiprocessing",
    "pathlib", "pyodide", "re", "socket", "threading", "torchyard", "torchyard_client", "typing", "ui",
    "weakref",
})  # fmt: skip
_CONTAINERS = (collections.OrderedDict, collections.defaultdict, dict, list, set, collections.deque, tuple)
_DESCRIPTORS = (types.GetSetDescriptorType, types.MethodDescriptorType, types.WrapperDescriptorType)
_HEAP_TYPE, _IMMUTABLE_TYPE = 1 << 9, 1 << 8
LINKED_BYTES = 2**20
"""A tensor and an array that share up to this much memory go on sharing it in a worker."""
_PROCESS_ID = os.getpid


class Entry(NamedTuple):
    kind: str  # names the method of `Fork` that copies it
    original: Any  # kept, so that its id stays its own
    content: Any = None


def _is_python(kind: type) -> bool:
    return kind.__flags__ & (_HEAP_TYPE | _IMMUTABLE_TYPE) == _HEAP_TYPE and (
        "__new__" not in vars(kind) or isinstance(vars(kind)["__new__"], staticmethod)
    )


@functools.lru_cache(1024)
def _layout(kind: type) -> tuple[Any, tuple[Any, ...]]:
    """The built-in class that makes its objects, and its slots."""
    slots = [
        slot
        for base in kind.__mro__
        if "__slots__" in vars(base)
        for slot in vars(base).values()
        if isinstance(slot, types.MemberDescriptorType)
    ]
    return next(base for base in kind.__mro__ if not _is_python(base)), tuple(slots)


def _attributes(value: Any) -> dict[str, Any]:
    try:
        return dict(object.__getattribute__(value, "__dict__"))
    except AttributeError:
        return {}


def _filled_slots(value: Any, slots: Iterable[Any]) -> list[tuple[Any, Any]]:
    filled = []
    for slot in slots:
        try:
            filled.append((slot, slot.__get__(value)))
        except AttributeError:
            continue
    return filled


class Snapshot:
    def __init__(self, roots: Iterable[Any]) -> None:
        self.entries: dict[int, Entry] = {}
        self.variables: dict[tuple[int, str], tuple[Variable, Any]] = {}
        self.classes: list[type] = []
        self.storages = Storages()
        self._numpy: Any = sys.modules.get("numpy")
        self.imports_numpy = False  # inside a function, so perhaps only once a worker runs
        # Each worker has its own state of the global generators already.
        self._shared: dict[int, Any] = {id(each): each for each in (random._inst, variables.UNSET)}
        if (legacy := sys.modules.get("numpy.random.mtrand")) is not None:
            self._shared[id(legacy._rand)] = legacy._rand
        self.linked: dict[Storage, int] = {}  # for each that an array here shares, the key of that memory
        self._waiting = list(roots)
        self._hold_variables([Variable(os.environ, "_data"), Variable(os, "getpid")])
        while self._waiting:
            value = self._waiting.pop()
            if type(value) not in ATOMS and id(value) not in self.entries and id(value) not in self._shared:
                if (entry := self._entry(value)) is None:
                    self._shared[id(value)] = value
                else:
                    self.entries[id(value)] = entry
        self._shared.clear()
        self._link()

    def _link(self) -> None:
        for storage in self.storages.originals():
            if (key := ~id(getattr(storage.mirror, "owner", None))) in self.entries:
                entry = self.entries[key]
                if len(entry.content) <= LINKED_BYTES:  # it may have been fetched only in part
                    storage.mirror.cover(None)
                    entry.content[:] = storage.mirror.memory()
                self.linked[storage] = key

    def __del__(self) -> None:
        self.storages.close()

    def _hold(self, values: Iterable[Any]) -> bool:
        """Visit these too. Gives whether any of them might change."""
        found = [value for value in values if type(value) not in ATOMS]
        self._waiting += found
        return bool(found)

    def _hold_items(self, items: Any) -> bool:
        """The same for many items, which are often all numbers, or all tuples such as a path and a label."""
        kinds = set(map(type, items))
        if kinds == {tuple}:
            kinds = set(map(type, itertools.chain.from_iterable(items)))
        return not kinds <= ATOMS and self._hold(items)

    def _hold_variables(self, found: Iterable[Variable]) -> None:
        for variable in found:
            value = variable.get()
            self.variables[id(variable.home), variable.name] = (variable, value)
            self._waiting.append(value)

    def _entry(self, value: Any) -> Entry | None:
        kind = type(value)
        if kind is list:
            return Entry("list" if self._hold_items(value) else "flat", value, value.copy())
        if kind is dict:
            changing_keys, changing = self._hold_items(value), self._hold_items(value.values())
            return Entry("map" if changing_keys else "dict" if changing else "flat", value, value.copy())
        if kind is tuple:
            return Entry("tuple", value) if self._hold_items(value) else None
        if kind is bytearray or (kind is set and not self._hold_items(value)):
            return Entry("flat", value, value.copy())
        if issubclass(kind, Handle):
            return self._tensor(value)
        if self._numpy is not None and issubclass(kind, self._numpy.ndarray):
            return self._array(value)
        if self._numpy is not None and issubclass(kind, self._numpy.generic | self._numpy.dtype):
            return None
        if issubclass(kind, type | types.FunctionType | types.ModuleType | enum.Enum):
            self._code(value)
            return None
        if value is _PROCESS_ID:
            return Entry("process_id", value)
        if kind in _DESCRIPTORS:
            return None
        if kind is types.GeneratorType:
            return self._generator(value)
        if kind in (io.BytesIO, io.StringIO):
            return self._reduced(value)
        if kind in recipes.RECIPES:
            return self._made_by(value, recipes.RECIPES[kind](value))
        return self._object(value)

    def _code(self, value: Any) -> None:
        if isinstance(value, types.FunctionType):
            if is_scripts(value):
                self._hold_variables(variables.of_function(value))
                self.imports_numpy |= "numpy" in imported_packages(value.__code__)
            else:
                self._hold([vars(value).get("__wrapped__")])
        elif isinstance(value, type) and not issubclass(value, enum.Enum) and is_scripts(value):
            found, code = variables.of_class(value)
            self.classes.append(value)
            self._hold_variables(found)
            self._hold(code)

    def _tensor(self, tensor: Any) -> Entry | None:
        if storage_of(tensor).shared or meta_of(tensor).device.type == "meta":
            return None
        attributes = attributes_of(tensor)
        self._hold(attributes.values())
        if meta_of(tensor).dense:
            self.storages.add(tensor)
        # What the script does to the tensor itself, as by `t_()`, must not reach the workers.
        return Entry("tensor", tensor, (meta_of(tensor), storage_of(tensor), attributes))

    def _array(self, array: Any) -> Entry | None:
        from torchyard_client.core.arrays import owner_of  # which needs NumPy
        from torchyard_client.loading import lent_arrays

        if lent_arrays.is_shared_natively(array):
            return None
        if not lent_arrays.has_plain_memory(array):
            changing = array.dtype.kind == "O" and self._hold_items(array.ravel().tolist())
            return Entry("objects" if changing else "flat", array, array.copy())
        owner = owner_of(array)
        if ~id(owner) not in self.entries:
            self.entries[~id(owner)] = Entry("memory", owner, lent_arrays.image_of(owner))
        return Entry("array", array, (~id(owner), lent_arrays.Place(array, owner)))

    def _made_by(self, value: Any, recipe: recipes.Recipe) -> Entry | None:
        if recipe is None:
            return None
        self._hold(recipe[1:])
        return Entry("call", value, recipe)

    def _generator(self, generator: Any) -> Entry | None:
        state = inspect.getgeneratorstate(generator)
        if state != inspect.GEN_CREATED:
            return None if state == inspect.GEN_CLOSED else Entry("refusal", generator)
        code, frame = generator.gi_code, generator.gi_frame
        if is_script_file(code.co_filename):
            self._hold_variables(variables.of_code(code, frame.f_globals))
        return self._made_by(generator, recipes.unstarted(generator))

    def _object(self, value: Any) -> Entry | None:
        kind: Any = type(value)
        package, own = kind.__module__.partition(".")[0], is_scripts(kind)
        if not own and (package in _SHARED_PACKAGES or hasattr(kind, "__del__") or _is_constant(kind)):
            return None
        if pandas := sys.modules.get("pandas"):
            if issubclass(kind, pandas.Index):  # which never changes
                return None
            if issubclass(kind, pandas.io.parsers.TextFileReader):
                return Entry("refusal", value)
            if issubclass(kind, pandas.DataFrame | pandas.Series):
                return self._made_by(value, recipes.table(value))
        self._hold([kind])
        base, slots = _layout(kind)
        if base is not object and base not in _CONTAINERS:
            return self._reduced(value) if not issubclass(kind, tuple(ATOMS - {object})) else None
        attributes, filled = _attributes(value), _filled_slots(value, slots)
        if base is object and not (own or attributes or filled):  # a marker, which is compared by identity
            return None
        items = (
            None
            if base is object
            else list(base.items(value) if issubclass(base, dict) else base.__iter__(value))
        )
        extra = (
            value.default_factory
            if base is collections.defaultdict
            else getattr(base, "maxlen", None) and value.maxlen
        )
        self._hold([*attributes.values(), *(item for _, item in filled), items, extra])
        return Entry("object", value, (base, attributes, filled, items, extra))

    def _reduced(self, value: Any) -> Entry | None:
        """A built-in object, such as an iterator or a random generator, tells its state as it does to pickle."""
        try:
            with warnings.catch_warnings(action="ignore"):
                parts = value.__reduce_ex__(4)
        except Exception:
            if hasattr(type(value), "copy"):  # such as the pixels of Pillow's images
                return Entry("flat", value, value.copy())
            only_iterates = hasattr(value, "__next__") and all(name[0] == "_" for name in dir(value))
            return Entry("refusal", value) if only_iterates else None
        if isinstance(parts, str):
            return None
        function, args, state, items, pairs, setter = (*parts, None, None, None, None)[:6]
        content = (
            args,
            state,
            None if items is None else list(items),
            None if pairs is None else list(pairs),
        )
        self._hold(content)
        return Entry("reduced", value, (function, setter, content))


def _is_constant(kind: type) -> bool:
    return kind.__module__ == "torch" or getattr(kind, "_never_changes", False)
