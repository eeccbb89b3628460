"""The widgets that are a cell's ordinary outputs, so that the notebook's file keeps them."""

import functools
import sys
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from typing import Any

from ipywidgets._base import Widget
from torchyard.wire.connection import ConnectionLost
from torchyard_client.runner.outputs import area_of, outputs
from torchyard_client.transport.session import session

_BAR_CHARS = 20
_TURN_SECONDS = 0.002
"""Turning to an area and back takes several messages, and the page has a limit on those."""


def _shell() -> Any:
    return sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None


@contextmanager
def showing_errors() -> Iterator[None]:
    """As in Jupyter, an error is shown, and ends nothing but the block."""
    if threading.current_thread() is not threading.main_thread():  # such as rich's, which redraws a bar
        yield
        return
    session.settle()  # an earlier line's error is not the block's
    try:
        yield
        session.settle()
    except Exception as error:
        if outputs.key is None or isinstance(error, ConnectionLost):
            raise
        _shell().showtraceback()


def this_notebook() -> Callable[[], AbstractContextManager[None]]:
    """For a callback, which may come after another notebook has run, and needs the folder and modules of its own."""
    shell = _shell()
    return nullcontext if shell is None else shell.bookmark()


def display(value: Any) -> None:
    if _shell() is None:
        print(repr(value))
    else:
        sys.modules["IPython.core.display_functions"].display(value)


def show_figures() -> None:
    if inline := sys.modules.get("matplotlib_inline.backend_inline"):
        inline.flush_figures()


class Output(Widget):
    """Inside `with`, what is printed or displayed goes to its area of the cell that displayed it."""

    def __init__(self, **attributes: Any) -> None:
        self._name = uuid.uuid4().hex[:8]
        self._place: str | None = None
        self._blocks: dict[int, list[ExitStack]] = {}  # by thread
        self._fill: Callable[[], object] = lambda: None
        self._is_displayed = False
        super().__init__(**attributes)

    def __enter__(self) -> None:
        if (place := self._place or area_of(outputs.key, self._name)) != outputs.key:
            time.sleep(_TURN_SECONDS)
        with ExitStack() as block:
            block.enter_context(outputs.focused(place))
            block.enter_context(showing_errors())
            self._blocks.setdefault(threading.get_ident(), []).append(block.pop_all())

    def __exit__(self, *error: Any) -> bool | None:
        return self._blocks[threading.get_ident()].pop().__exit__(*error)

    def clear_output(self, wait: bool = False) -> None:
        with self:
            outputs.publish("clear", wait=bool(wait))

    def capture(self, clear_output: bool = False, wait: bool = False) -> Callable[[Callable[..., Any]], Any]:
        def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
            @functools.wraps(function)
            def captured(*args: Any, **kwargs: Any) -> Any:
                if clear_output:
                    self.clear_output(wait)
                with self:
                    return function(*args, **kwargs)

            return captured

        return decorate

    def append_stdout(self, text: str) -> None:
        with self:
            sys.stdout.write(text)

    def append_stderr(self, text: str) -> None:
        with self:
            sys.stderr.write(text)

    def append_display_data(self, value: Any) -> None:
        with self:
            display(value)

    def _add_outputs(self) -> None:
        self._place, self._is_displayed = area_of(outputs.key, self._name), True
        self._fill()


class Label(Widget):
    _type = "text/markdown"
    value: str

    def __init__(self, value: str = "", **attributes: Any) -> None:
        self._name = uuid.uuid4().hex
        self._place: str | None = None
        super().__init__(value=value, **attributes)

    def _content(self) -> dict[str, Any]:
        text = f"{self.description} {self.value}".strip()
        return {"data": {self._type: text, "text/plain": text}, "metadata": {}}

    def _add_outputs(self) -> None:
        self._place = outputs.key
        if self._place is None:
            print(self.value)
        outputs.publish(
            "output", displayId=self._name, output={"output_type": "display_data", **self._content()}
        )

    def _refresh(self) -> None:
        if self._place is not None:
            with outputs.focused(outputs.key or self._place):
                outputs.publish("update", displayId=self._name, **self._content())


class HTML(Label):
    _type = "text/html"


class HTMLMath(Label):
    """Markdown takes both HTML and formulas."""


class FloatProgress(Label):
    """A bar of text."""

    min: float
    max: float

    def __init__(self, value: Any = 0, min: Any = 0, max: Any = 100, **attributes: Any) -> None:
        super().__init__(value, min=min, max=max, **attributes)

    def _content(self) -> dict[str, Any]:
        share = min(max((float(self.value) - self.min) / (self.max - self.min or 1), 0), 1)
        bar = f"{self.description} |{'█' * round(share * _BAR_CHARS):{_BAR_CHARS}}| {share:.0%}"
        return {"data": {"text/plain": bar.strip()}, "metadata": {}}
