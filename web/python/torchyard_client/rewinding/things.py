"""What a script has given to `ui.history`: objects, and the names of global variables."""

from collections.abc import Iterator, Sequence
from types import FrameType, SimpleNamespace
from typing import Any

from torch import nn
from torch.optim import Optimizer
from torch.utils.data import DataLoader

from torchyard_client.core.handle import Handle
from torchyard_client.rewinding.state import State, is_stateful

_MAX_NAMES = 50


def _is_scheduler(value: Any) -> bool:
    return is_stateful(value) and isinstance(getattr(value, "optimizer", None), Optimizer)


def _members(value: Any) -> Iterator[Any]:
    """It, and what it holds directly."""
    yield value
    if isinstance(value, list | tuple | dict) and len(value) <= _MAX_NAMES:
        yield from value.values() if isinstance(value, dict) else value
    elif isinstance(value, SimpleNamespace):
        yield from vars(value).values()


def _data(value: Any) -> Any:
    """What a checkpoint holds of it. Raises TypeError for what `torch.load` would refuse."""
    if is_stateful(value):
        return value.state_dict()
    if isinstance(value, Handle) or type(value) in (int, float, bool, str, bytes, type(None)):
        return value
    if isinstance(value, dict | SimpleNamespace):
        items = value if isinstance(value, dict) else vars(value)
        return {_data(key): _data(item) for key, item in items.items()}
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(_data, value))
    raise TypeError(type(value).__name__)


class Things:
    def __init__(self, given: Sequence[Any], caller: FrameType) -> None:
        if not given:
            raise TypeError("ui.history() takes what it should rewind, as in ui.history(model, optimizer)")
        self.namespace = caller.f_globals
        self.variables = [each for each in given if isinstance(each, str)]
        self.objects: dict[str, Any] = {}
        for name in self.variables:
            if name not in self.namespace:
                raise NameError(
                    f"ui.history() takes {name!r} for the name of a global variable, but there is none. "
                    "Define it first, or keep it in a dict and give that."
                )
        known = [*caller.f_locals.items(), *self.namespace.items()]
        for thing in (each for each in given if not isinstance(each, str)):
            _check(thing)
            names = (name for name, value in known if value is thing and not name.startswith("_"))
            name = next(names, "optimizer" if isinstance(thing, Optimizer) else type(thing).__name__)
            self.objects[name if name not in self.objects else f"{name} {len(self.objects) + 1}"] = thing
        self._optimizers = self._find_optimizers()

    @property
    def named(self) -> dict[str, Any]:
        return self.objects | {
            name: self.namespace[name] for name in self.variables if name in self.namespace
        }

    @property
    def optimizers(self) -> list[Any]:
        """The first one's steps are counted."""
        return self._find_optimizers() if self.variables else self._optimizers

    @property
    def schedulers(self) -> list[Any]:
        found = [each for thing in self.named.values() for each in _members(thing) if _is_scheduler(each)]
        for scheduler in found:  # which grows
            found += getattr(scheduler, "_schedulers", ())
        return list({id(each): each for each in found}.values())

    def note_trained(self, state: State) -> None:
        """What the engine works on."""
        for thing in self.named.values():
            if isinstance(thing, Handle) or is_stateful(thing):
                state.add(thing)

    def note_rest(self, state: State) -> None:
        for thing in self.objects.values():
            state.add(thing)
        for name in self.variables:
            state.add_variable(self.namespace, name)

    def checkpoint(self) -> dict[str, Any]:
        saved = {}
        for name, thing in self.named.items():
            try:
                saved[name] = _data(thing)
            except (TypeError, RecursionError):
                continue
        return saved

    def left_out(self, state: State, local: dict[str, Any]) -> list[str]:
        """The global and `local` variables that look like part of training, and are not in `state`."""
        left = []
        for name, value in (self.namespace | local).items():
            if name.startswith("_") or id(value) in state.seen:
                continue
            if isinstance(value, DataLoader):
                left.append(f"the position of {name}")
            elif isinstance(value, nn.Module):
                if any(each.requires_grad and id(each) not in state.seen for each in value.parameters()):
                    left.append(name)
            elif is_stateful(value) or (isinstance(value, Handle) and value.is_leaf and value.requires_grad):  # type: ignore[attr-defined]
                left.append(name)
        return left[:_MAX_NAMES]

    def _find_optimizers(self) -> list[Any]:
        return [each for it in self.named.values() for each in _members(it) if isinstance(each, Optimizer)]


def _check(thing: Any) -> None:
    if isinstance(thing, nn.Module) and any(map(nn.parameter.is_lazy, thing.parameters())):
        raise RuntimeError(
            "This model has lazy layers that are not set up yet. Run it once before ui.history()."
        )
    if State({}).add(thing):
        return
    if isinstance(thing, int | float):
        advice = 'A number cannot be changed in place, so give its variable\'s name: ui.history(model, optimizer, "step")'
    elif isinstance(thing, Iterator):
        advice = "For model.parameters(), give the model itself"
    else:
        advice = (
            "It takes what has a state_dict, tensors, generators, lists, dicts, and the names of variables"
        )
    raise TypeError(f"ui.history() cannot rewind this {type(thing).__name__}. {advice}.")
