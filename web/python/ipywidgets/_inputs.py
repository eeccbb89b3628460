"""The widgets that are controls. As in Jupyter, one hears of a change between executions, never during one."""

import uuid
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from ipywidgets._base import Widget, is_same
from ipywidgets._outputs import showing_errors, this_notebook
from torchyard_client.runner.outputs import outputs
from torchyard_client.stage import controls
from torchyard_client.stage.controls import Form, Value
from torchyard_client.stage.screen import screen

_FIRST = object()


class _Input(Widget):
    def __init__(self, **attributes: Any) -> None:
        self._labels: list[str] = []  # of its controls, one for each time that it was displayed
        super().__init__(**attributes)

    def close(self) -> None:
        super().close()
        for label in self._labels:
            screen.controls.remove(label)
        screen.keep_watch()

    def _form(self) -> tuple[Form, Value]:
        """The control, and what it shows."""
        raise NotImplementedError(
            f"Torchyard cannot show a {type(self).__name__}, which has a front end of its own."
        )

    def _take(self, shown: Value) -> None:
        """The reader has changed it."""
        self.value: Any = shown

    def _add_controls(self) -> None:
        place, in_notebook = outputs.key, this_notebook()

        def hear(shown: Value) -> None:
            with in_notebook(), outputs.focused(place), showing_errors():
                self._take(shown)

        screen.controls.add(label := uuid.uuid4().hex, str(self.description), *self._form(), hear)
        self._labels.append(label)
        screen.read_choices()
        if (preset := screen.controls.take_preset(label)) is not None:
            hear(preset)

    def _refresh(self) -> None:
        self._labels = [label for label in self._labels if label in screen.controls]
        for label in self._labels:
            screen.controls.reshape(label, str(self.description), *self._form())
            screen.keep_watch()


class ValueWidget(_Input):
    def __init__(self, value: Any = None, **attributes: Any) -> None:
        super().__init__(value=value, **attributes)
        self._set("value", value)

    def get_interact_value(self) -> Any:
        return self.value


class FloatSlider(ValueWidget):
    _number: Callable[[Any], Any] = float
    min: float
    max: float
    step: float | None

    def __init__(
        self, value: Any = 0, min: Any = 0, max: Any = 100, step: Any = 0.1, **attributes: Any
    ) -> None:
        if min > max:
            raise ValueError(f"A slider's min must not be above its max, but got {min} and {max}")
        super().__init__(value, min=min, max=max, step=step, **attributes)

    def _range(self) -> tuple[float, float]:
        return self.min, self.max

    def _set(self, name: str, value: Any) -> None:
        if name in ("value", "min", "max"):
            value = type(self)._number(value)
        if (name == "min" and value > self.max) or (name == "max" and value < self.min):
            raise ValueError(f"A slider's min must not be above its max, but {name} would be {value}")
        super()._set(name, value)
        low, high = self._range()
        super()._set("value", type(self)._number(min(max(self.value, low), high)))

    def _form(self) -> tuple[Form, Value]:
        low, high = self._range()
        is_log = isinstance(self, FloatLogSlider)
        step = None if is_log else self.step or None
        form, _ = controls.slider(
            type(self).__name__, low, high if low < high else 2 * abs(low) + 1, None, step, is_log
        )
        return form | {
            "kind": "slider",
            "high": float(high),
            "whole": isinstance(self, IntSlider),
        }, self.value


class IntSlider(FloatSlider):
    _number = int

    def __init__(
        self, value: Any = 0, min: Any = 0, max: Any = 100, step: Any = 1, **attributes: Any
    ) -> None:
        super().__init__(value, int(min), int(max), step, **attributes)


class FloatLogSlider(FloatSlider):
    """`min` and `max` are exponents."""

    base: float

    def __init__(
        self, value: Any = 1, *, min: Any = 0, max: Any = 4, base: Any = 10, **attributes: Any
    ) -> None:
        super().__init__(value, min, max, base=float(base), **attributes)

    def _range(self) -> tuple[float, float]:
        return self.base**self.min, self.base**self.max


class Checkbox(ValueWidget):
    def __init__(self, value: Any = False, **attributes: Any) -> None:
        super().__init__(bool(value), **attributes)

    def _form(self) -> tuple[Form, Value]:
        return {"kind": "checkbox"}, bool(self.value)


class Text(ValueWidget):
    def __init__(self, value: Any = "", **attributes: Any) -> None:
        super().__init__(value, **attributes)

    def _form(self) -> tuple[Form, Value]:
        if len(text := str(self.value)) > controls.MAX_TEXT_CHARS:
            raise ValueError(f"A text box holds {controls.MAX_TEXT_CHARS} characters, but got {len(text)}")
        return {"kind": "text"}, text


class FloatText(Text):
    _number: Callable[[Any], Any] = float
    _typed = ""

    def __init__(self, value: Any = 0, **attributes: Any) -> None:
        super().__init__(type(self)._number(value), **attributes)

    def _form(self) -> tuple[Form, Value]:
        return {"kind": "text"}, self._typed if is_same(self._parsed(), self.value) else str(self.value)

    def _take(self, shown: Value) -> None:
        self._typed = str(shown)
        if (number := self._parsed()) is not None:
            self.value = number

    def _parsed(self) -> Any:
        with suppress(ValueError):
            return type(self)._number(self._typed)


class IntText(FloatText):
    _number = int


class Dropdown(ValueWidget):
    """`options` are values, pairs of a label and a value, or a mapping from labels."""

    options: Any

    def __init__(
        self, *, options: Any = (), value: Any = _FIRST, index: Any = None, **attributes: Any
    ) -> None:
        self._pairs, options = _pairs_of(options)
        if value is _FIRST:
            value = self._pairs[index or 0][1] if self._pairs else None
        super().__init__(value, options=options, **attributes)

    def _set(self, name: str, value: Any) -> None:
        if name == "options":
            self._pairs, value = _pairs_of(value)
            self._choose(0 if self._pairs else None)
        if name == "index":
            self._choose(value)
        elif name in ("label", "value"):
            found = [at for at, pair in enumerate(self._pairs) if is_same(pair[name == "value"], value)]
            if not found and value is not None:
                found = [at for at, pair in enumerate(self._pairs) if (pair[1] == value) is True]
            if not found and value is not None:
                raise ValueError(f"{value!r:.50} is not one of the menu's options")
            self._choose(found[0] if found else None)
        else:
            super()._set(name, value)

    def _choose(self, index: int | None) -> None:
        label, value = (None, None) if index is None else self._pairs[index]
        vars(self).update(index=index, label=label, value=value)

    def _texts(self) -> list[str]:
        texts: list[str] = []
        for label, _ in self._pairs[: controls.MAX_OPTIONS + 1]:
            text = label[: controls.MAX_LABEL_CHARS - 10] or " "
            texts.append(f"{text} ({len(texts) + 1})" if text in texts else text)
        return texts

    def _form(self) -> tuple[Form, Value]:
        texts, index = self._texts(), vars(self)["index"]
        options = [""] * (index is None) + texts
        form, shown = controls.select("A menu", options, "" if index is None else texts[index])
        return form | {"kind": "select"}, shown

    def _take(self, shown: Value) -> None:
        self.index = self._texts().index(str(shown)) if shown else None


def _pairs_of(options: Any) -> tuple[list[tuple[str, Any]], Any]:
    """And the options in a form that can be gone through again."""
    if isinstance(options, Mapping):
        return [(str(label), value) for label, value in options.items()], options
    listed = tuple(options)
    if all(isinstance(each, list | tuple) and len(each) == 2 for each in listed):
        return [(str(label), value) for label, value in listed], listed
    return [(str(getattr(each, "__name__", each)), each) for each in listed], listed


class Button(_Input):
    def __init__(self, **attributes: Any) -> None:
        self._handlers: list[Callable[[Button], object]] = []
        super().__init__(**attributes)

    def on_click(self, callback: Callable[["Button"], object], remove: bool = False) -> None:
        self._handlers = [each for each in self._handlers if each != callback] + [callback] * (not remove)

    def click(self) -> None:
        for handler in self._handlers:
            handler(self)

    def _form(self) -> tuple[Form, Value]:
        return {"kind": "action"}, False

    def _take(self, shown: Value) -> None:
        if not self.disabled:
            self.click()
