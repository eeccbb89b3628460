"""Sliders, selects, checkboxes and actions. The script declares them by calling them, and owns their values.

The page only proposes: a `choice` takes effect if it fits the control, and the page shows what comes back.
In a notebook a control lasts while the latest run of some cell has declared it.
"""

import json
import math
import numbers
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

MAX_CONTROLS = 100
MAX_OPTIONS = 500
MAX_LABEL_CHARS = 100
MAX_TEXT_CHARS = 2000

Value = float | str | bool
Form = dict[str, Any]
"""A control's `kind`, and its range or its options' texts."""


@dataclass
class Control:
    first_default: Value
    form: Form = field(default_factory=dict)
    default: Value = False
    value: Value = False
    chosen: Value | None = None
    arguments: tuple[Any, ...] = ()  # those of the last call, so that the same call again costs nothing
    group: str = ""
    shown: bool = True
    presses: int = 0
    cells: dict[str, tuple[Any, ...]] = field(default_factory=dict)
    """The notebook's cells that have declared it, in order, and the arguments of each one's first call."""
    text: str | None = None
    """What is shown in place of the label."""
    listener: Callable[[Value], None] | None = None
    """A widget's. The page wakes Python to call it."""
    heard: Value = False

    @property
    def signature(self) -> str:
        """Equal between runs for a control whose line has not been edited."""
        return json.dumps([self.form, self.first_default])[:2000]


class Controls:
    def __init__(self) -> None:
        self.changed = False
        self._controls: dict[str, Control] = {}
        self._choices: dict[str, tuple[Value, str | None]] = {}  # those that have not yet taken effect
        self._revision = 0
        self.moves = 0
        """Counts the choices."""
        self._options: dict[tuple[str, float], float] = {}
        self.cell: str | None = None
        """The notebook's cell that declarations are for."""
        self._unclaimed: set[tuple[str | None, str]] = (
            set()
        )  # by cell and label: not yet declared in this run

    def __contains__(self, label: str) -> bool:
        return label in self._controls

    def __len__(self) -> int:
        return len(self._controls)

    def values(self) -> dict[str, Value]:
        return {label: it.value for label, it in self._controls.items() if it.form["kind"] != "action"}

    def caption_of(self, label: str) -> str:
        return self._controls[label].text or label

    def own_number(self, label: str, option: float) -> float:
        """A select's option as an object that nothing else has, as a slider's value is. See `labels_of_numbers`."""
        if type(option) is not float:
            return option
        if len(self._options) >= MAX_CONTROLS * MAX_OPTIONS:
            self._options.clear()
        return self._options.setdefault((label, option), option * 1.0)

    def labels_of_numbers(self) -> dict[int, str]:
        """By their identities, the floats that controls have given. So a history can tell where one was put."""
        sliders = {id(it.value): label for label, it in self._controls.items() if type(it.value) is float}
        return sliders | {id(number): label for (label, _), number in self._options.items()}

    def number_of(self, label: str) -> float | None:
        try:
            return float(self._controls[label].value)
        except (KeyError, ValueError):
            return None

    @contextmanager
    def declaring_afresh(self) -> Iterator[None]:
        """While the cell runs again. Those of its controls that it no longer declares go at the end."""
        cell = self.cell
        for label, control in list(self._controls.items()):
            if cell in control.cells:
                self._unclaimed.add((cell, label))
                self.changed = True
                if control.listener is not None:
                    self.remove(label)
        try:
            yield
        finally:
            for entry in [each for each in self._unclaimed if each[0] == cell]:
                self._unclaimed.remove(entry)
                if (left := self._controls.get(entry[1])) is not None:
                    left.cells = {key: given for key, given in left.cells.items() if key != cell}
                    self.changed = True
                    if not left.cells:
                        self.remove(entry[1])
                        if left.chosen is not None:  # the cell's frames may yet declare it
                            self._choices.setdefault(entry[1], (left.chosen, left.signature))

    def add(self, label: str, text: str, form: Form, value: Value, listener: Callable[[Value], None]) -> None:
        """A widget's control, which is made once and not by being called."""
        self._check_room()
        cells: dict[str, tuple[Any, ...]] = {} if self.cell is None else {self.cell: ()}
        self._controls[label] = Control(
            value, form, value, value, cells=cells, text="", listener=listener, heard=value
        )
        self.reshape(label, text, form, value)

    def take_preset(self, label: str) -> Value | None:
        """What a link or a replay wants of the widget that has just been added. They know it by its caption.

        One that repeats a caption is numbered, as web/src/replay/write.ts does it.
        """
        control = self._controls[label]
        *earlier, caption = (
            name if each.text is None else each.text for name, each in self._controls.items() if each.shown
        )
        if caption in earlier:
            caption = f"{caption[: MAX_LABEL_CHARS // 2]} #{len(earlier) + 1}"
        value, signature = self._choices.get(caption, ("", "none"))
        if signature is not None or control.form["kind"] == "action":
            return None
        del self._choices[caption]
        is_cut_short = len(str(value)) == MAX_LABEL_CHARS and str(control.value).startswith(str(value))
        return None if is_cut_short else _fitted(control.form, value)

    def reshape(self, label: str, text: str, form: Form, value: Value) -> None:
        control = self._controls[label]
        control.text, control.form = text[:MAX_LABEL_CHARS], form
        if value != control.heard:  # or a choice that it has yet to hear of would be lost
            control.value = control.heard = value
        self.changed = True

    def remove(self, label: str) -> None:
        self._controls.pop(label, None)
        self.changed = True

    def tell_listeners(self) -> None:
        for control in list(self._controls.values()):
            while control.listener and (control.presses or control.value != control.heard):
                control.presses, control.heard = max(control.presses - 1, 0), control.value
                control.listener(control.value)

    def choose(self, label: str, value: Value, signature: str | None = None, revision: int = 0) -> None:
        """Set a control or press an action. With a `signature`, only once a control has that one."""
        self._revision = max(self._revision, revision)
        self.moves += 1
        self._choices[label] = (value, signature)
        if label in self._controls:
            self._update(label, self._controls[label])

    def describe(self) -> dict[str, Any]:
        """The page's `Controls` message."""
        self.changed = False
        listed = [
            control.form
            | {"label": label, "group": control.group, "shown": control.shown, "signature": control.signature}
            | {
                "value": control.value,
                "default": control.default,
                "cells": list(control.cells)[:MAX_CONTROLS],
            }
            | ({"text": control.text, "wakes": True} if control.listener else {})
            for label, control in list(self._controls.items())
        ]
        return {"type": "controls", "controls": listed, "revision": self._revision}

    def call(
        self, kind: str, label: str, group: str | None, shown: bool, declare: "Declare", *arguments: Any
    ) -> Control:
        control = self._controls.get(label) if isinstance(label, str) else None
        given = (kind, group, bool(shown), *arguments, *map(type, arguments))
        if control is not None and self.cell is not None:
            control = self._claim(self.cell, label, control, given)
        if control is not None and control.arguments == given:
            return control
        _check_label(kind, "label", label)
        if group is not None:
            _check_label(kind, "group", group)
        if control is not None and control.form["kind"] != kind:
            raise ValueError(
                f"ui.{kind}(): {label!r} is already the label of a ui.{control.form['kind']}(). Give each its own."
            )
        if label not in self._controls:
            self._check_room()
        form, default = declare(f"ui.{kind}({label!r})", *arguments)
        if control is None:
            cells = self._controls[label].cells if label in self._controls else {}
            control = Control(default, cells=cells if self.cell is None else cells | {self.cell: given})
        control.form, control.default, control.arguments = {"kind": kind, **form}, default, given
        control.group, control.shown = group or "", bool(shown)
        self._update(label, control)
        self._controls[label] = control  # only now, since `describe` may come between any two lines
        self.changed = True
        return control

    def _claim(self, cell: str, label: str, control: Control, given: tuple[Any, ...]) -> Control | None:
        """None if the cell's line has been edited since it last ran, so that the control starts afresh."""
        if cell not in control.cells:
            control.cells = control.cells | {cell: given}
            self.changed = True
        elif (cell, label) in self._unclaimed:
            self._unclaimed.remove((cell, label))
            if control.cells[cell] != given:
                return None
        return control

    def _check_room(self) -> None:
        if len(self._controls) >= MAX_CONTROLS:
            raise ValueError(
                f"A script may have {MAX_CONTROLS} controls. Each label makes one, so keep changing numbers out of it."
            )

    def _update(self, label: str, control: Control) -> None:
        if label in self._choices and self._choices[label][1] in (None, control.signature):
            value, _ = self._choices.pop(label)
            if control.form["kind"] == "action":
                control.presses += 1
            else:
                control.chosen = value
        fitted = None if control.chosen is None else _fitted(control.form, control.chosen)
        value = control.default if fitted is None else fitted
        control.value = (
            value * 1.0 if type(value) is float else value
        )  # a new object, and no constant of the script's
        self.changed = True


Declare = Callable[..., tuple[Form, Value]]
"""Checks a call's arguments, and gives the control's form and default."""


def slider(call: str, low: Any, high: Any, value: Any, step: Any, log: bool) -> tuple[Form, Value]:
    given = {"low": low, "high": high} | {
        k: v for k, v in (("value", value), ("step", step)) if v is not None
    }
    for name, number in given.items():
        if not isinstance(number, numbers.Real):
            raise TypeError(f"{call} takes a number as its {name}, but got {type(number).__name__}")
        if not abs(float(number)) <= 1e300:
            raise ValueError(f"{call} takes a finite {name}, but got {number}")
    if not low < high:
        raise ValueError(f"{call} needs low to be less than high, but got {low} and {high}")
    if log and low <= 0:
        raise ValueError(f"{call} has log=True, so low must be above 0, but it is {low}")
    if step is not None and (log or step <= 0):
        raise ValueError(f"{call} takes a step above 0, and none with log=True, but got {step}")
    if value is not None and not low <= value <= high:
        raise ValueError(f"{call} starts at {value}, which is outside {low} to {high}")
    whole = all(isinstance(number, numbers.Integral) for number in given.values())
    form = {
        "low": float(low),
        "high": float(high),
        "step": float(step or 0),
        "log": bool(log),
        "whole": whole,
    }
    return form, (int if whole else float)(low if value is None else value)


def select(call: str, texts: list[str], default: str | None) -> tuple[Form, Value]:
    if not 0 < len(texts) <= MAX_OPTIONS:
        raise ValueError(f"{call} takes 1 to {MAX_OPTIONS} options, but got {len(texts)}")
    if len(set(texts)) < len(texts):
        twice = next(text for text in texts if texts.count(text) > 1)
        raise ValueError(f"{call} has two options that both read {twice!r}")
    if default is not None and default not in texts:
        raise ValueError(
            f"{call} starts at {default!r}, which is not one of its options: {', '.join(texts):.300}"
        )
    return {"options": texts}, texts[0] if default is None else default


def switch(call: str, value: bool) -> tuple[Form, Value]:
    """A checkbox, or an action."""
    return {}, value


def listed(options: Any) -> list[Any]:
    if isinstance(options, str) or not isinstance(options, Iterable):
        raise TypeError(f"ui.select() takes a list of options, but got {type(options).__name__}")
    return list(options)


def text_of(option: Any) -> str:
    """A function or a class goes by its name."""
    return str(getattr(option, "__name__", option))[:MAX_LABEL_CHARS]


def text_among(value: Any, options: list[Any]) -> str:
    """The text of the option that equals `value`, as 1.0 equals 1."""
    return text_of(
        options[options.index(value)] if isinstance(value, int | float) and value in options else value
    )


def _check_label(kind: str, role: str, text: Any) -> None:
    if not isinstance(text, str):
        raise TypeError(f"ui.{kind}() takes text as its {role}, but got {type(text).__name__}")
    if not 0 < len(text) <= MAX_LABEL_CHARS:
        raise ValueError(f"ui.{kind}() takes a {role} of 1 to {MAX_LABEL_CHARS} characters, not {len(text)}")


def _fitted(form: Form, value: Value) -> Value | None:
    """The nearest value that the control can have, if any. A value from a link is text."""
    if form["kind"] == "select":
        return str(value) if str(value) in form["options"] else None
    if form["kind"] == "text":
        return str(value)[:MAX_TEXT_CHARS]
    if form["kind"] == "checkbox":
        return {"true": True, "1": True, "false": False, "0": False}.get(str(value).lower())
    try:
        number = float(value)
    except ValueError:
        return None
    if math.isnan(number):
        return None
    low, high, step = form["low"], form["high"], form["step"]
    number = min(max(number, low), high)
    if step:
        steps = min(round((number - low) / step), math.floor((high - low) / step + 1e-9))
        # Rounded to the step's scale, or three steps of 0.1 would be 0.30000000000000004.
        number = round(low + steps * step, 9 - math.floor(math.log10(step)))
    return round(number) if form["whole"] else number
