"""Notes what some objects hold, so that the very same objects can be made to hold it again.

Nothing is replaced by a copy. A dict gets its old items back and a tensor its old values, so whatever refers to them,
such as a prepared step's guards, finds them as it left them. Tensors are only listed here; `copies.py` keeps their values.
"""

import dataclasses
import operator
import random
import sys
from collections import deque
from collections.abc import Callable, Iterable
from functools import partial
from types import ModuleType, SimpleNamespace
from typing import Any

from torch import nn
from torch.optim import Optimizer

from torchyard_client.core.generators import Generator
from torchyard_client.core.handle import Handle
from torchyard_client.core.results import map_tensors
from torchyard_client.interpreter.origins import is_scripts

_ATOMS = frozenset({int, float, bool, str, bytes, complex, type(None)})
_MODULE_ATTRIBUTES = frozenset(vars(nn.Module()))
_LONG_LIST = 32
_ITEM_BYTES = 40
_CONTAINER_BYTES = 200


class Log:
    """A list's items so far. While it only grows, as one of losses does, all snapshots share this one copy."""

    def __init__(self, owner: list[Any]) -> None:
        self.owner = owner  # so that its identity is not used again
        self.items: list[Any] = []
        self.changeable: list[Any] = []


def _is_constant(value: Any) -> bool:
    return type(value) in _ATOMS or (type(value) is tuple and all(map(_is_constant, value)))


def _refill(container: Any, fill: str, items: Any) -> None:
    container.clear()
    getattr(container, fill)(items)


def _put_prefix(owner: list[Any], log: Log, length: int) -> None:
    owner[:] = log.items[:length]


def _load(owner: Any, state: Any) -> None:
    owner.load_state_dict(map_tensors(state, lambda tensor: tensor))


def is_stateful(value: Any) -> bool:
    return hasattr(type(value), "state_dict") and hasattr(type(value), "load_state_dict")


def is_torchs(value: Any) -> bool:
    """Whether its `state_dict` is a scheduler's or a scaler's, which lists its attributes and may wait to read them."""
    return str(type(value).state_dict.__module__).startswith(
        ("torch.optim.lr_scheduler", "torch.amp", "torch.optim.swa")
    )


class State:
    def __init__(self, logs: dict[int, Log], settled: Iterable[int] = ()) -> None:
        """`logs` are those of the state before. The objects whose ids are `settled` are left out."""
        self.tensors: list[Handle] = []
        self.generators: list[Generator] = []
        self.logs: dict[int, Log] = {}
        self.weight = 0
        """About how many bytes of Python's it takes, apart from the logs."""
        self.seen = set(settled)
        self._earlier_logs = logs
        self._undo: list[Callable[[], Any]] = []
        self._loads: list[Callable[[], Any]] = []
        self._reseed: list[Callable[[], Any]] = []

    def add(self, thing: Any) -> bool:
        """Says whether it has contents that can be rewound."""
        waiting: list[Any] = []
        is_known = id(thing) in self.seen or self._note(thing, waiting)
        while waiting:
            if type(value := waiting.pop()) not in _ATOMS and id(value) not in self.seen:
                self._note(value, waiting)
        return is_known

    def add_variable(self, namespace: dict[str, Any], name: str) -> None:
        if name in namespace:
            self._undo.append(partial(namespace.__setitem__, name, namespace[name]))
            if type(namespace[name]) not in _ATOMS:
                self.add(namespace[name])

    def add_default_generators(self) -> None:
        self._reseed.append(partial(random.setstate, random.getstate()))
        if (numpy := sys.modules.get("numpy.random")) is not None and hasattr(numpy, "get_state"):
            self._reseed.append(partial(numpy.set_state, numpy.get_state(legacy=False)))

    def close(self) -> None:
        self._earlier_logs, self.seen = {}, set()

    def restore(self) -> None:
        """After the tensors have their values back, since a `load_state_dict` may copy from them."""
        for action in (*self._undo, *self._loads):
            action()
        self.restore_generators()

    def restore_generators(self) -> None:
        for action in self._reseed:
            action()

    def _note(self, value: Any, waiting: list[Any]) -> bool:
        self.seen.add(id(value))
        if isinstance(value, Handle):
            self.tensors.append(value)
        elif isinstance(value, nn.Module):
            self._note_module(value, waiting)
        elif isinstance(value, Optimizer):
            self._note_optimizer(value, waiting)
        elif is_stateful(value) and is_torchs(value):
            self._keep(vars(value), "update", waiting)
        elif is_stateful(value):
            self._note_state_dict(value, waiting)
        elif isinstance(value, dict):
            self._keep(value, "update", waiting)
        elif isinstance(value, list) and len(value) >= _LONG_LIST:
            self._note_log(value, waiting)
        elif isinstance(value, list | deque | set):
            self._keep(value, "update" if isinstance(value, set) else "extend", waiting)
        elif isinstance(value, tuple):
            waiting += value
        else:
            return self._note_rare(value, waiting)
        return True

    def _keep(self, container: Any, fill: str, waiting: list[Any]) -> None:
        items = dict(container) if isinstance(container, dict) else list(container)
        self._undo.append(partial(_refill, container, fill, items))
        self.weight += _CONTAINER_BYTES + _ITEM_BYTES * len(items)
        waiting += items.values() if isinstance(items, dict) else items

    def _note_module(self, module: Any, waiting: list[Any]) -> None:
        self._undo.append(partial(setattr, module, "training", module.training))
        for part in (module._parameters, module._buffers):
            if part:
                self._keep(part, "update", waiting)
        waiting += module._modules.values()
        kind = type(module)
        if is_scripts(kind):  # it may count its calls, or carry a hidden state
            self._keep(vars(module), "update", [])
            waiting += (value for name, value in vars(module).items() if name not in _MODULE_ATTRIBUTES)
        if kind.get_extra_state is not nn.Module.get_extra_state:
            waiting.append(extra := module.get_extra_state())
            self._loads.append(partial(module.set_extra_state, extra))

    def _note_optimizer(self, optimizer: Any, waiting: list[Any]) -> None:
        waiting += (optimizer.state, optimizer.param_groups)
        # `load_state_dict` gives it new ones.
        self._undo.append(partial(setattr, optimizer, "state", optimizer.state))
        self._undo.append(partial(setattr, optimizer, "param_groups", optimizer.param_groups))
        if not type(optimizer).__module__.startswith("torch.optim"):  # it may keep more, in attributes
            self._keep(vars(optimizer), "update", waiting)

    def _note_state_dict(self, value: Any, waiting: list[Any]) -> None:
        waiting.append(state := value.state_dict())
        self._loads.append(partial(_load, value, state))

    def _note_log(self, owner: list[Any], waiting: list[Any]) -> None:
        log = self._earlier_logs.get(id(owner))
        if log is None or len(owner) < len(log.items) or not all(map(operator.is_, log.items, owner)):
            log = Log(owner)
            self.weight += _ITEM_BYTES * len(owner)
        new = owner[len(log.items) :]
        log.items += new
        if not _ATOMS.issuperset(map(type, new)):
            log.changeable += [item for item in new if not _is_constant(item)]
        self.logs[id(owner)] = log
        self._undo.append(partial(_put_prefix, owner, log, len(owner)))
        waiting += log.changeable

    def _note_rare(self, value: Any, waiting: list[Any]) -> bool:
        kind = type(value)
        if isinstance(value, Generator):
            self.generators.append(value)
        elif isinstance(value, random.Random) and not isinstance(value, random.SystemRandom):
            self._reseed.append(partial(value.setstate, value.getstate()))
        elif kind.__module__.startswith("numpy"):
            return self._note_numpy(value)
        elif isinstance(value, type | ModuleType) or callable(value) or not hasattr(value, "__dict__"):
            return False
        elif kind is SimpleNamespace or dataclasses.is_dataclass(value) or is_scripts(kind):
            self._keep(vars(value), "update", waiting)
        else:
            return False
        return True

    def _note_numpy(self, value: Any) -> bool:
        if hasattr(value, "bit_generator"):
            self._reseed.append(partial(setattr, value.bit_generator, "state", value.bit_generator.state))
        elif hasattr(value, "get_state"):
            self._reseed.append(partial(value.set_state, value.get_state(legacy=False)))
        elif isinstance(value, sys.modules["numpy"].ndarray) and value.flags.writeable:
            self._undo.append(partial(value.__setitem__, ..., value.copy()))
            self.weight += value.nbytes
        else:
            return False
        return True
