"""For each kind of object, which of its parts a walk watches and goes on to."""

import functools
import operator
import types
import weakref
from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable
from contextvars import ContextVar, copy_context
from typing import TYPE_CHECKING, Any

from torchyard_client.compiled.guards import origins as known
from torchyard_client.compiled.guards.origins import Origin, describe_class, origins
from torchyard_client.compiled.guards.places import (
    array_state,
    get_attribute,
    is_set,
    layout_of,
    tensor_attributes,
)
from torchyard_client.compiled.optimizers import is_optimizer, membership
from torchyard_client.core.generators import Generator
from torchyard_client.core.handle import BOOKKEEPING, Handle
from torchyard_client.core.internals import guarded_state, is_hooked
from torchyard_client.interpreter.origins import is_scripts

if TYPE_CHECKING:
    from torchyard_client.compiled.guards.walk import Walk

MAX_ARRAY_BYTES = 64 * 2**20
OPTIMIZER_STATE = "Optimizer.state"
"""Stands among a step's names once it has read an optimizer's `state`, and not just any attribute so called."""
EQUALITY = "=="
"""Stands there once it has compared two things. Namespaces do that in C, by all their attributes."""
LOGS = "logs a message; do that between steps"

# PyTorch writes these on its context managers, and no step's result depends on their old values.
_SCRATCH = frozenset({"prev", "prev_cache_enabled", "prev_fastdtype", "_inference_mode_context"})
_MODE_MODULES = ("torch.amp", "torch.autograd.grad_mode")
# `kl_divergence` notes here what it would otherwise look up again, so a step may fill it.
_MEMO = "`_KL_MEMOIZE`"
_LOGGERS_OWN = frozenset({"_cache", "handlers", "manager", "parent"})
_PARTS: dict[type, tuple[str, ...]] = {
    types.MethodType: ("__func__", "__self__"),
    functools.partial: ("func", "args", "keywords"),
    property: ("fget", "fset", "fdel"),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
    slice: ("start", "stop", "step"),
}
_CACHED: Any = type(functools.cache(abs))


def expand(walk: "Walk", value: Any, label: str) -> None:
    kind = type(value)
    if not walk.has_room(0, label):
        return
    if kind is types.FunctionType:
        _expand_function(walk, value)
    elif issubclass(kind, type):
        _expand_class(walk, value)
    elif issubclass(kind, types.ModuleType):
        _expand_module(walk, value)
    elif kind is types.BuiltinFunctionType or kind is types.MethodWrapperType:
        walk.tokens.append(value.__name__)
        if value.__self__ is None or issubclass(type(value.__self__), types.ModuleType):
            _identify(walk, value, known.is_pure(value.__module__ or "builtins", value.__name__))
        else:
            walk.visit(value.__self__, label)
    elif issubclass(kind, Handle):
        _expand_tensor(walk, value)
    elif issubclass(kind, Generator):
        _identify(walk, value, True)
        walk.visit(value._remote, label)
    elif kind.__module__ == "logging" and kind.__name__ in ("Logger", "RootLogger"):
        _expand_logger(walk, value, label)
    elif known.is_clients_class(kind):
        _identify(walk, value, known.is_core_class(kind))
    else:
        _expand_object(walk, value, label)


def _identify(walk: "Walk", value: Any, harmless: bool) -> None:
    walk.tokens.append(("is", id(value)))
    if not harmless:
        walk.give_up(known.use_of(value))


def _expand_function(walk: "Walk", function: types.FunctionType) -> None:
    code = function.__code__
    origin = origins[code.co_filename]
    if origin is Origin.CORE:
        _identify(walk, function, True)
        return
    walk.functions.add(id(code))
    walk.tokens.append(("function", id(code), id(function.__globals__)))
    walk.kept.append(code)
    if origin is Origin.SCRIPT:
        walk.watch_attribute(function, "__code__", "a function", follow=False)
        walk.watch_attributes(function.__dict__, frozenset(), tuple, function.__dict__)

    def take() -> None:
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            walk.watch_attribute(cell, "cell_contents", f"`{name}`")
        for name in ("__defaults__", "__kwdefaults__"):
            if origin is Origin.SCRIPT or get_attribute(function, name):
                walk.watch_attribute(function, name, "a default argument")

    walk.when_run(code, take)


def _expand_class(walk: "Walk", kind: type) -> None:
    facts = describe_class(kind)
    if facts.base is kind:
        _identify(walk, kind, known.is_pure(kind.__module__, kind.__name__))
        return
    _identify(walk, kind, facts.base is object or known.is_pure(facts.base.__module__, facts.base.__name__))
    members = facts.namespace
    names = [name for name in members if type(name) is str]

    def undo() -> None:
        for name in members.keys() - names:
            type.__delattr__(kind, name)

    def take(name: str) -> None:
        walk.watch(operator.getitem, members, name, functools.partial(type.__setattr__, kind), f"`{name}`")

    walk.measure(len, members, undo, f"the class `{kind.__name__}`")
    implicit = [name for name in names if name.startswith("__") and _is_traced_method(members[name])]
    for name in implicit:  # Python calls these without their names
        take(name)
    walk.watch_named(
        [name for name in names if name not in implicit], take, not kind.__module__.startswith("torch")
    )
    for other in (*facts.in_python, *describe_class(type(kind)).in_python):
        walk.visit(other, "a class")


def _expand_module(walk: "Walk", module: types.ModuleType) -> None:
    _identify(walk, module, True)
    if is_scripts(module):
        walk.watch_attributes(
            module.__dict__, frozenset({"__warningregistry__"}), _module_size, module.__dict__
        )
    else:
        walk.watch_named_items(module.__dict__, list(module.__dict__), own=False)


def _expand_tensor(walk: "Walk", tensor: Handle) -> None:
    walk.tensors.append(tensor)
    walk.measure(guarded_state, tensor, None, "a tensor")
    walk.tokens.append(("tensor", id(layout := layout_of(tensor)), is_hooked(tensor)))
    walk.kept.append(layout)
    walk.visit(type(tensor), "a class")
    walk.watch_attributes(tensor.__dict__, BOOKKEEPING, tensor_attributes, tensor)
    if "stats" in tensor.__dict__:  # ours on a result, but a script may use that name as well
        walk.watch_named_items(tensor.__dict__, ["stats"], own=False)
    if type(tensor).__name__.startswith("Uninitialized"):
        walk.give_up("sets up a lazy module; call the module once first")


def _expand_logger(walk: "Walk", logger: Any, label: str) -> None:
    """Its handlers hold locks and streams, which only a message that is written can reach."""
    _identify(walk, logger, True)
    walk.tokens.append(walk.measure(_threshold, logger, None, label))
    walk.watch_attributes(vars(logger), _LOGGERS_OWN, tuple, vars(logger))
    walk.when_run(logger._log.__code__, lambda: walk.give_up(LOGS))


def _threshold(logger: Any) -> tuple[int, int]:
    return logger.getEffectiveLevel(), logger.manager.disable


def _expand_object(walk: "Walk", value: Any, label: str) -> None:
    kind = type(value)
    facts = describe_class(kind)
    walk.tokens.append(("object", id(kind), id(value) if facts.is_clients else None))
    _expand_contents(walk, value, facts.base, label)
    if facts.in_python:
        walk.visit(kind, "a class")
        walk.watch_attribute(value, "__class__", label, follow=False)
        walk.watch_named(facts.members, lambda name: walk.watch_attribute(value, name, f"`{name}`"), own=True)
    if (facts.in_python or kind is types.SimpleNamespace) and is_set(value, "__dict__"):
        attributes = get_attribute(value, "__dict__")
        walk.watch_attribute(value, "__dict__", label, follow=False)
        if is_optimizer(value):
            _expand_optimizer(walk, value, label)
        elif any(str(each.__module__).startswith(_MODE_MODULES) for each in facts.in_python):
            walk.watch_attributes(attributes, _SCRATCH, lambda each: each.keys() - _SCRATCH, attributes)
        else:
            walk.watch_attributes(attributes, frozenset(), tuple, attributes)
        if facts.base is types.SimpleNamespace:
            walk.when_named(EQUALITY, lambda: walk.visit(attributes, label))


def _expand_optimizer(walk: "Walk", optimizer: Any, label: str) -> None:
    """Its first update fills its `state`, which is no change unless the step looks there."""
    attributes, ignored = vars(optimizer), frozenset({"state", "_opt_called"})
    walk.watch_attributes(attributes, ignored, lambda each: each.keys() - ignored, attributes)
    walk.when_named(
        OPTIMIZER_STATE,
        lambda: walk.watch(
            dict.__getitem__, attributes, "state", attributes.__setitem__, "the optimizer's state"
        ),
    )
    walk.tokens.append(walk.measure(membership, optimizer, None, label))
    for group in optimizer.param_groups:
        for parameter in group["params"]:
            walk.visit(parameter, label)


def _expand_contents(walk: "Walk", value: Any, base: Any, label: str) -> None:
    """What the part of an object that is written in C holds."""
    if base in (dict, OrderedDict, defaultdict, list, deque, set, tuple, frozenset):
        walk.tokens.append(size := base.__len__(value))
        if walk.has_room(size, label):
            _expand_container(walk, value, base, label)
    elif base in _PARTS:
        for name in _PARTS[base]:
            walk.visit(get_attribute(value, name), label)
    elif base is types.MappingProxyType:
        walk.measure(lambda proxy: [*map(id, (*proxy, *proxy.values()))], value, None, label)
        walk.visit((*value.items(),), label)
    elif base is weakref.ref:
        walk.measure(lambda reference: id(weakref.ref.__call__(reference)), value, None, label)
        walk.visit(weakref.ref.__call__(value), label)
    elif base is ContextVar:
        _expand_context_variable(walk, value, label)
    elif base is _CACHED:  # whether the script's function would run again cannot be seen
        code = getattr(value.__wrapped__, "__code__", None)
        _identify(walk, value, code is not None and origins[code.co_filename] is not Origin.SCRIPT)
    elif base.__name__ == "ndarray" and base.__module__ == "numpy":
        _expand_array(walk, value, label)
    elif base in (int, float, str, bytes, complex):
        _identify(walk, value, True)
    elif not (base is types.SimpleNamespace or (base is object and type(value) is not object)):
        _identify(walk, value, known.is_constant(base))


def _expand_container(walk: "Walk", container: Any, base: Any, label: str) -> None:
    members = [*base.__iter__(container)]
    if base is list:
        walk.measure(
            list.__len__, container, lambda: list.__setitem__(container, slice(None), members), label
        )
        put = functools.partial(list.__setitem__, container)
        for index in range(len(members)):
            walk.watch(list.__getitem__, container, index, put, label)
        return
    is_dict = issubclass(base, dict)
    pairs = [(key, dict.__getitem__(container, key)) for key in members] if is_dict else []

    def undo() -> None:
        base.clear(container)
        for key, item in pairs:
            base.__setitem__(container, key, item)
        if not is_dict:
            (deque.extend if base is deque else set.update)(container, members)

    if base not in (tuple, frozenset):
        measure = _identities(base) if members else base.__len__
        walk.measure(measure, container, None if label == _MEMO else undo, label)
    for member in members:
        walk.visit(member, label)
    for key, _ in pairs:
        walk.watch(dict.__getitem__, container, key, functools.partial(base.__setitem__, container), label)
    if base is defaultdict:
        walk.watch_attribute(container, "default_factory", label)
    elif base is deque:
        walk.tokens.append(("at most", container.maxlen))


def _expand_context_variable(walk: "Walk", variable: ContextVar[Any], label: str) -> None:
    try:
        walk.watch(lambda owner, _: owner.get(), variable, None, lambda _, value: variable.set(value), label)
    except LookupError:  # once set, it could not be put back
        _identify(walk, variable, False)
    walk.tokens.append(walk.measure(lambda owner: owner in copy_context(), variable, None, label))


def _expand_array(walk: "Walk", array: Any, label: str) -> None:
    _identify(walk, array, not array.dtype.hasobject and type(array).__name__ == "ndarray")
    walk.array_bytes += max(array.nbytes, 1)
    if walk.array_bytes > MAX_ARRAY_BYTES:
        walk.give_up(
            f"uses more than {MAX_ARRAY_BYTES >> 20} MiB of NumPy arrays; make tensors of them first"
        )
    elif not array.dtype.hasobject:

        def undo() -> None:
            if array.flags.writeable:  # or else it is a view of one that is put back
                order = "F" if array.flags.fnc else "C"
                array[...] = type(array)(state[0], state[2], state[3], order=order)

        walk.tokens.append(state := walk.measure(array_state, array, undo, label))


def _identities(base: Any) -> Callable[[Any], list[int]]:
    return lambda container: [*map(id, base.__iter__(container))]


def _module_size(namespace: dict[str, Any]) -> int:
    return len(namespace) - ("__warningregistry__" in namespace)


def _is_traced_method(member: Any) -> bool:
    function = member.__func__ if type(member) in (staticmethod, classmethod) else member
    return type(function) is types.FunctionType and origins[function.__code__.co_filename] is not Origin.CORE
