"""Visits everything that a step's lines can reach, and notes each place with what it holds."""

import functools
import types
from collections import defaultdict, deque
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any

from torchyard_client.compiled.guards import kinds
from torchyard_client.compiled.guards.places import Place, Shape, atom, get_attribute, is_number, is_set
from torchyard_client.core.handle import Handle
from torchyard_client.interpreter.origins import is_scripts

MAX_VALUES = 100_000
SPIED = ("getattr", "hasattr", "setattr", "delattr", "vars")
"""The built-in functions that reach attributes by a computed name. The tracer reports what they reach."""


@dataclass
class Reads:
    objects: list[Any]  # the step, its arguments, and what it has imported
    globals: dict[Any, tuple[dict[str, Any], str, tuple[str, ...]]] = field(default_factory=dict)
    names: set[str] = field(default_factory=set)
    codes: dict[int, types.CodeType] = field(default_factory=dict)  # of the functions that have run
    every_name: bool = False
    asks_types: bool = False  # the script's own lines call `type`
    asks_identity: bool = False  # they compare two objects with `is`


class Walk:
    def __init__(
        self, reads: Reads, is_variable: Callable[[int, Place], bool] | None = None, growing: bool = False
    ) -> None:
        """A `growing` one is extended by the tracer. `is_variable` picks the numbers that may change."""
        self.reads = reads
        self.obstacle: str | None = None  # the first thing found that cannot be checked
        self.tensors: list[Handle] = []
        self.array_bytes = 0
        self.variables: dict[int, Place] = {}  # by their index among the places
        self.functions: set[int] = set()  # the identities of their code
        self._is_variable, self._growing = is_variable, growing
        self._places: list[Place] = []
        self._shapes: list[Shape] = []
        self.tokens: list[Any] = []  # equal for two walks if no step can tell them apart
        self._numbers: dict[int, Place] = {}  # by their index among the tokens
        self._seen: dict[int, int] = {}
        self._shared: set[int] = set()  # those reached in more than one way
        self.kept: list[Any] = []  # so that identities are not used again
        self._queue: deque[tuple[Any, str]] = deque()
        self._triggers: defaultdict[Any, list[Callable[[], Any]]] = defaultdict(list)  # by name, or by code
        self._watched_globals: set[tuple[int, str, bool]] = set()
        for value in reads.objects:
            self.visit(value, "an argument")
        for read in reads.globals.values():
            self._follow_global(*read)
        self._finish()

    def reaches(self, value: Any) -> bool:
        return id(value) in self._seen

    # Growing, as the step is about to run more lines.

    def add_object(self, value: Any) -> None:
        if not self.reaches(value):
            self.reads.objects.append(value)
            self.visit(value, "an object")
            self._finish()

    def add_global(self, namespace: dict[str, Any], name: str, attributes: tuple[str, ...]) -> None:
        if (key := (id(namespace), name, attributes)) not in self.reads.globals:
            self.reads.globals[key] = (namespace, name, attributes)
            self.add_names(self._follow_global(namespace, name, attributes))

    def add_names(self, names: Collection[str]) -> None:
        self.reads.names.update(names)
        for name in names:
            self._run_triggers(name)
        self._finish()

    def add_every_name(self) -> None:
        self.reads.every_name = True
        self._run_triggers(None)
        self._finish()

    def add_code(self, code: types.CodeType) -> None:
        self.reads.codes[id(code)] = code
        self._run_triggers(id(code))
        self._finish()

    def _run_triggers(self, key: Any) -> None:
        for take in self._triggers.pop(key, ()):
            take()

    # Walking, for `kinds`.

    def _finish(self) -> None:
        while self._queue:
            kinds.expand(self, *self._queue.popleft())

    def give_up(self, what: str) -> None:
        self.obstacle = self.obstacle or what

    def has_room(self, count: int, label: str) -> bool:
        if not (fits := len(self.tokens) + count <= MAX_VALUES):
            self.give_up(
                f"can reach more than {MAX_VALUES:,} Python values, in {label}; keep data in tensors"
            )
        return fits

    def visit(self, value: Any, label: str) -> None:
        token: Any = atom(value)
        if token is None and (token := self._seen.get(id(value))) is None:
            token = self._seen[id(value)] = len(self._seen)
            self.kept.append(value)
            self._queue.append((value, label))
        elif type(token) is int:
            self._shared.add(id(value))
        self.tokens.append(token)

    def watch(self, get: Any, owner: Any, key: Any, put: Any, label: str, follow: bool = True) -> Any:
        place = Place(get, owner, key, value := get(owner, key), put, label)
        self._places.append(place)
        if follow and is_number(value):
            self._numbers[len(self.tokens)] = place
            if self._is_variable is not None and self._is_variable(len(self._places) - 1, place):
                self.variables[len(self._places) - 1] = place
                self.tokens.append(("variable", type(value)))
                return value
        if follow:
            self.visit(value, label)
        return value

    def measure(self, measure: Any, owner: Any, undo: Any, label: str) -> Any:
        self._shapes.append(Shape(measure, owner, size := measure(owner), undo, label))
        return size

    def watch_attribute(self, owner: Any, name: str, label: str, follow: bool = True) -> None:
        if is_set(owner, name):
            self.watch(
                get_attribute, owner, name, functools.partial(object.__setattr__, owner), label, follow
            )
        else:
            self.watch(is_set, owner, name, lambda *_: object.__delattr__(owner, name), label, follow=False)
            self.tokens.append("unset")

    def _follow_global(
        self, namespace: dict[str, Any], name: str, attributes: tuple[str, ...]
    ) -> tuple[str, ...]:
        """Of a module, only the attribute that follows is read. Gives the attributes that are left."""
        label = f"`{name}`"
        if name not in namespace:
            self._watch_global(namespace, name)
            builtins = namespace.get("__builtins__", {})
            builtins = builtins if isinstance(builtins, dict) else builtins.__dict__
            self.visit(None if name in SPIED else builtins.get(name), label)
            return attributes
        while True:
            value = namespace[name]
            inner = value.__dict__ if attributes and issubclass(type(value), types.ModuleType) else {}
            if inner and attributes[0] not in inner and not is_scripts(value):
                hasattr(value, attributes[0])  # which loads it, if it is loaded on first use
            if not inner or attributes[0] not in inner:
                self._watch_global(namespace, name, follow=True)
                return attributes
            self._watch_global(namespace, name)
            self.tokens.append(("module", id(value)))
            namespace, name, attributes = inner, attributes[0], attributes[1:]

    def _watch_global(self, namespace: dict[str, Any], name: str, follow: bool = False) -> None:
        if (key := (id(namespace), name, follow)) not in self._watched_globals:
            self._watched_globals.add(key)
            if name in namespace:
                self.watch(dict.__getitem__, namespace, name, namespace.__setitem__, f"`{name}`", follow)
            else:
                self.watch(dict.__contains__, namespace, name, namespace.pop, f"`{name}`", False)

    def when_named(self, name: str, take: Callable[[], Any]) -> None:
        if name in self.reads.names:
            take()
        elif self._growing:
            self._triggers[name].append(take)

    def when_run(self, code: types.CodeType, take: Callable[[], Any]) -> None:
        if id(code) in self.reads.codes:
            take()
        elif self._growing:
            self._triggers[id(code)].append(take)

    def watch_named(self, names: Collection[str], take: Callable[[str], Any], own: bool) -> None:
        """Watch those of an object's attributes that the step names, now or later. `own` ones are in its `vars`."""
        reads = self.reads

        def take_once(name: str) -> None:
            if name not in taken:
                taken.add(name)
                self.tokens.append(name)
                take(name)

        def take_all() -> None:
            for name in names:
                if not name.startswith("__"):
                    take_once(name)

        taken: set[str] = set()
        for name in names:
            self.when_named(name, functools.partial(take_once, name))
        if own and reads.every_name:
            take_all()
        elif own and self._growing:
            self._triggers[None].append(take_all)

    def watch_named_items(self, attributes: dict[str, Any], names: Collection[str], own: bool = True) -> None:
        def take(name: str) -> None:
            self.watch(dict.__getitem__, attributes, name, attributes.__setitem__, f"`{name}`")

        self.watch_named([name for name in names if type(name) is str], take, own)

    def watch_attributes(
        self, attributes: dict[str, Any], ignored: frozenset[str], measure: Any, owner: Any
    ) -> None:
        names = [name for name in attributes if name not in ignored]

        def undo() -> None:
            for name in attributes.keys() - names - ignored:
                del attributes[name]

        self.measure(measure, owner, undo, "an object's attributes")
        self.watch_named_items(attributes, names)
