"""Lets a control that was moved win over the optimizer's settings that a branch brings back.

A script that sets the rate at every frame needs none of this. Two other kinds do. One sets it only when the control
changes, which may have been after the snapshot: so a setting that changes just after a control did is *steered*. The
other reads the control once, for the optimizer's constructor: so a setting that is the control's very number is *tied*.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from torchyard_client.stage.controls import Value
from torchyard_client.stage.screen import screen

_STEPS_TO_ANSWER = 2
"""A script has so many steps to act on a control."""
_RATES = ("lr", "initial_lr", "max_lr", "min_lr", "base_lr")

Place = tuple[int, int, str]
"""An optimizer's identity, the number of one of its groups, and a setting's name."""


class Tie(NamedTuple):
    label: str
    value: float


class Settings(NamedTuple):
    """As they were at a snapshot."""

    controls: dict[str, Value]
    ties: dict[Place, Tie]


def _groups(optimizers: list[Any]) -> dict[tuple[int, int], dict[str, Any]]:
    return {(id(each), at): group for each in optimizers for at, group in enumerate(each.param_groups)}


def _changed(
    before: dict[Any, dict[str, Any]], now: dict[Any, dict[str, Any]]
) -> Iterator[tuple[Place, Any]]:
    for (optimizer, at), group in now.items():
        for name, value in group.items():
            old = before.get((optimizer, at), group).get(name, value)
            if old is not value and type(value) in (int, float, bool, tuple) and old != value:
                yield (optimizer, at, name), value


def set_setting(optimizer: Any, at: int, name: str, value: Any, schedulers: list[Any]) -> None:
    """Under a scheduler, a rate is the one that the schedule starts from, and the schedule is scaled to it."""
    group = optimizer.param_groups[at]
    if name not in ("lr", "initial_lr") or not group.get("initial_lr"):
        if hasattr(group[name], "fill_"):
            group[name].fill_(value)
        else:
            group[name] = value
        return
    first = float(group["initial_lr"])
    for rate in _RATES:
        if rate in group:
            group[rate] = value * (group[rate] / first)
    for scheduler in schedulers:
        for rates in ("base_lrs", "max_lrs", "_last_lr"):
            if scheduler.optimizer is optimizer and len(getattr(scheduler, rates, ())) > at:
                getattr(scheduler, rates)[at] = value * (getattr(scheduler, rates)[at] / first)


def _text(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def change(label: str, before: Any, now: Any) -> dict[str, str]:
    return {"label": label, "from": _text(before), "to": _text(now)}


class Steering:
    def __init__(self) -> None:
        self._steered: dict[Place, tuple[int, Any]] = {}  # with the step at which that happened
        self._ties: dict[Place, Tie] = {}
        self._last = self._earlier = dict[Any, dict[str, Any]]()
        self._scheduled: set[Place] = set()
        self._moves, self._patience = screen.controls.moves, 0
        self._first_values: dict[str, Value] = {}
        self._trained_with: dict[str, Value] = {}
        self._shown: dict[Any, dict[str, Any]] = {}

    def watch(self, optimizers: list[Any], step: int, is_step: bool = True) -> None:
        """Call at each step, and before leaving the end."""
        if not (controls := screen.controls):
            return
        now = {place: group.copy() for place, group in _groups(optimizers).items()}
        if controls.moves != self._moves:
            if not self._patience:  # what changed at the step before is a schedule's doing
                self._scheduled = {place for place, _ in _changed(self._earlier, self._last)}
            self._moves, self._patience = controls.moves, _STEPS_TO_ANSWER
        if self._patience:
            self._patience -= is_step
            for place, value in _changed(self._last, now):
                if place not in self._scheduled or place[2] != "lr":
                    self._steered[place] = step, value
            if is_step:
                self._trained_with = controls.values()
        self._earlier, self._last = self._last, now

    def note(self, optimizers: list[Any]) -> Settings:
        if not (controls := screen.controls):
            return Settings({}, {})
        values, labels = controls.values(), controls.labels_of_numbers()
        self._first_values = values | self._first_values
        for (optimizer, at), group in _groups(optimizers).items():
            for name, value in group.items():
                if id(value) in labels and not (name == "lr" and "initial_lr" in group):
                    self._ties[optimizer, at, name] = Tie(labels[id(value)], value)
        return Settings(values, dict(self._ties))

    def note_shown(self, optimizers: list[Any]) -> None:
        """So that a branch can tell what has been set at the prompt since."""
        self._shown = {place: group.copy() for place, group in _groups(optimizers).items()}

    def apply(
        self, then: Settings, step: int, optimizers: list[Any], schedulers: list[Any]
    ) -> list[dict[str, str]]:
        """At a branch from `step`. Gives the controls and the settings in which it differs from the old line."""
        controls, groups = screen.controls, _groups(optimizers)
        typed = {
            name: change(name, self._shown[optimizer, at][name], value)
            for (optimizer, at, name), value in _changed(self._shown, groups)
        }
        self._shown = {}
        by_identity = {id(each): each for each in optimizers}
        now, before = controls.values(), self._first_values | then.controls
        before |= {label: value for label, value in self._trained_with.items() if value != now.get(label)}
        self._ties = dict(then.ties)
        for place, (label, value) in then.ties.items():
            if place[:2] in groups and (wanted := controls.number_of(label)) not in (None, value):
                set_setting(by_identity[place[0]], *place[1:], wanted, schedulers)
                self._ties[place], before[label] = Tie(label, wanted), value
        for place, (at, value) in self._steered.items():
            if at >= step and place[:2] in groups:
                if place[2] == "initial_lr":
                    set_setting(by_identity[place[0]], place[1], "lr", value, schedulers)
                elif "initial_lr" not in groups[place[:2]] or (*place[:2], "initial_lr") not in self._steered:
                    groups[place[:2]][place[2]] = value
                self._steered[place] = step, value
        self._last = self._earlier = {place: group.copy() for place, group in groups.items()}
        self._trained_with = now
        return [*typed.values()] + [
            change(controls.caption_of(label), before[label], value)
            for label, value in now.items()
            if _text(before.get(label, value)) != _text(value)
        ]
