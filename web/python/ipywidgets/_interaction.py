"""`interact`: a control for each of a function's arguments, and its output made anew at each change."""

import enum
import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from numbers import Integral, Real
from typing import Any

from ipywidgets._base import Box, Widget
from ipywidgets._inputs import (
    Button,
    Checkbox,
    Dropdown,
    FloatSlider,
    FloatText,
    IntSlider,
    IntText,
    Text,
    ValueWidget,
)
from ipywidgets._outputs import Output, display, show_figures
from torchyard_client.stage.screen import screen

_EMPTY = inspect.Parameter.empty
_BY_ANNOTATION: dict[Any, type[ValueWidget]] = {bool: Checkbox, float: FloatText, int: IntText, str: Text}


class fixed(Widget):
    """An argument that gets no control."""

    value: Any

    def __init__(self, value: Any, **attributes: Any) -> None:
        super().__init__(value=value, **attributes)

    def get_interact_value(self) -> Any:
        return self.value


class interactive(Box):
    """Its function is first called when it is displayed, or when `result` is asked for."""

    def __init__(
        self, function: Callable[..., Any], options: Mapping[str, Any] = {}, /, **abbreviations: Any
    ) -> None:
        self.f, self.out, self.manual = function, Output(), options.get("manual", False)
        self._displays_result = options.get("auto_display", False)
        self.clear_output = abbreviations.pop("clear_output", True)
        self._arguments = dict(_arguments_of(function, abbreviations))
        self._result: list[Any] = []
        self.kwargs_widgets = list(self._arguments.values())
        children: list[Widget] = [each for each in self.kwargs_widgets if not isinstance(each, fixed)]
        if self.manual:
            self.manual_button = Button(description=options.get("manual_name", "Run Interact"))
            self.manual_button.on_click(self.update)
            children.append(self.manual_button)
        else:
            for widget in self.kwargs_widgets:
                widget.observe(lambda change: self._result.clear(), "value")
            _follow(self.kwargs_widgets, self.out, self.update)
        super().__init__([*children, self.out])

    @property
    def kwargs(self) -> dict[str, Any]:
        return {name: widget.get_interact_value() for name, widget in self._arguments.items()}

    @property
    def result(self) -> Any:
        if not self._result and not self.manual:
            self.update()
        return self._result[0] if self._result else None

    def update(self, *_: object) -> None:
        self._result = [None]
        self._result = [_call(self.f, self.kwargs, self.out, self._displays_result, self.clear_output)]


def interactive_output(f: Callable[..., Any], controls: Mapping[str, Any]) -> Output:
    """The output alone, for controls that are displayed apart."""
    out = Output()
    _follow(
        controls.values(),
        out,
        lambda: _call(f, {name: it.value for name, it in controls.items()}, out, False),
    )
    return out


class _Interact:
    def __init__(self, **options: Any) -> None:
        self._options = options

    def options(self, **options: Any) -> "_Interact":
        return _Interact(**self._options | options)

    def __call__(self, function: Any = None, /, **abbreviations: Any) -> Any:
        if function is None:
            return lambda decorated: self(decorated, **abbreviations)
        widget = interactive(function, self._options, **abbreviations)
        with suppress(AttributeError):  # a method takes none
            function.widget = widget
        widget._ipython_display_()
        return function


interact = _Interact(auto_display=True)
interact_manual = interact.options(manual=True)


def _follow(widgets: Iterable[Widget], out: Output, update: Callable[[], object]) -> None:
    out._fill = update
    for widget in widgets:
        widget.observe(lambda change: out._is_displayed and update(), "value")


def _call(
    function: Callable[..., Any],
    arguments: dict[str, Any],
    out: Output,
    displays_result: bool,
    clears: bool = True,
) -> Any:
    result = None
    show_figures()  # those that the cell has drawn are not the function's
    with out:
        if clears:
            out.clear_output(wait=True)
        with screen.counting_afresh():
            result = function(**arguments)
        show_figures()
        if displays_result and result is not None:
            display(result)
    return result


def _arguments_of(function: Callable[..., Any], given: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        parameters = [inspect.Parameter("kwargs", inspect.Parameter.VAR_KEYWORD)]
    for each in parameters:
        if each.kind is each.VAR_KEYWORD:
            yield from ((name, _widget_for(name, value, _EMPTY)) for name, value in given.items())
        elif each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY):
            abbreviation = given.pop(each.name, each.default)
            if abbreviation is _EMPTY:
                abbreviation = _by_annotation(each)
            yield each.name, _widget_for(each.name, abbreviation, each.default)


def _by_annotation(parameter: inspect.Parameter) -> Any:
    kind = parameter.annotation
    if isinstance(kind, enum.EnumType):
        return dict(kind.__members__)
    if kind is _EMPTY:
        raise ValueError(f"cannot find widget or abbreviation for argument: {parameter.name!r}")
    return _BY_ANNOTATION[kind]() if isinstance(kind, type) and kind in _BY_ANNOTATION else kind


def _widget_for(name: str, abbreviation: Any, default: Any) -> Any:
    widget = abbreviation
    if not isinstance(widget, ValueWidget | fixed):
        widget = _unabbreviated(abbreviation)
        # A single value is where the control starts. A range or a list leaves that to the default.
        if default is not _EMPTY and default is not abbreviation and not isinstance(abbreviation, str | Real):
            with suppress(TypeError, ValueError):
                widget.value = default
    widget.description = widget.description or name
    return widget


def _unabbreviated(given: Any) -> ValueWidget:
    if isinstance(given, str):
        return Text(given)
    if isinstance(given, bool):
        return Checkbox(given)
    if isinstance(given, Real):
        number: Any = given
        low, high = sorted((-number, 3 * number)) if number else (0, 1)
        return (IntSlider if isinstance(given, Integral) else FloatSlider)(number, low, high)
    if isinstance(given, tuple) and len(given) in (2, 3) and all(isinstance(each, Real) for each in given):
        return _slider_over(*given)
    if isinstance(given, Iterable):
        return Dropdown(options=given)
    raise ValueError(f"{given!r:.80} cannot be transformed to a widget. To pass it as it is, use fixed().")


def _slider_over(low: Any, high: Any, step: Any = None) -> ValueWidget:
    """It starts at the step below the middle."""
    if not low < high:
        raise ValueError(f"max must be greater than min: (min={low}, max={high})")
    if step is not None and step <= 0:
        raise ValueError(f"step must be >= 0, not {step!r}")
    span = high - low
    value = low + (span // 2 if isinstance(span, Integral) else span / 2)
    is_whole = all(isinstance(each, Integral) for each in (low, high, step or 1))
    slider = IntSlider if is_whole else FloatSlider
    if step is None:
        return slider(value, low, high)
    return slider(low + int((value - low) / step) * step, low, high, step)
