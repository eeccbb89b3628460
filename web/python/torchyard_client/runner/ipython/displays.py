"""What IPython displays becomes the output of the cell that has the focus, or else text on the console."""

import base64
import datetime
import itertools
import json
import math
import numbers
import re
import struct
from collections.abc import Iterable, Mapping
from typing import Any

from IPython.core.displayhook import DisplayHook
from IPython.core.displaypub import DisplayPublisher
from IPython.core.formatters import DisplayFormatter

from torchyard_client.runner.outputs import outputs
from torchyard_client.stage.screen import screen
from torchyard_client.transport.session import session

MAX_DEPTH = 90
_MAX_ID_CHARS = 100
_MAX_FIGURE_SIDE = 4096
_JSON_TYPE = re.compile(r"application/(.*\+)?json")
_PNG_OPENING = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"

_figure_numbers = itertools.count(-1, -1)  # apart from those of stage/figures.py


class Formatter(DisplayFormatter):
    def format(self, obj: Any, include: Any = None, exclude: Any = None) -> Any:
        # IPython would take a queued call's error for a fault of `__repr__`, and go on.
        session.settle()
        return super().format(obj, include, exclude)


class Publisher(DisplayPublisher):
    def publish(
        self, data: Any, metadata: Any = None, *, transient: Any = None, update: bool = False, **ignored: Any
    ) -> None:
        self._validate_data(data, metadata)
        name = (transient or {}).get("display_id")
        named = {} if name is None else {"displayId": str(name)[:_MAX_ID_CHARS]}
        if outputs.key is None:
            _show_plainly(data)
        elif update and named:
            outputs.publish("update", **named, **_content(data, metadata))
        else:
            outputs.publish(
                "output", **named, output={"output_type": "display_data", **_content(data, metadata)}
            )

    def clear_output(self, wait: bool = False) -> None:
        outputs.publish("clear", wait=bool(wait))


class ResultHook(DisplayHook):
    def write_output_prompt(self) -> None:
        """The count is part of the output."""

    def write_format_data(self, format_dict: Any, md_dict: Any = None) -> None:
        if outputs.key is None:
            _show_plainly(format_dict)
        else:
            outputs.add("execute_result", execution_count=self.prompt_count, **_content(format_dict, md_dict))


def _content(data: Mapping[str, Any], metadata: Any) -> dict[str, Any]:
    bundle = {
        kind: value if isinstance(value, str) or _JSON_TYPE.fullmatch(kind) else _text(value)
        for kind, value in _as_json(data).items()
    }
    return {"data": bundle, "metadata": _as_json(metadata or {})}


def _text(value: Any) -> str:
    is_lines = isinstance(value, list) and all(isinstance(line, str) for line in value)
    return "".join(value) if is_lines else json.dumps(value)


def _as_json(value: Any, depth: int = 0) -> Any:
    if depth > MAX_DEPTH:
        raise ValueError(f"An output can be nested {MAX_DEPTH} levels deep, and this one goes deeper.")
    if value is None or isinstance(value, str | bool):
        return value
    if isinstance(value, bytes | bytearray):
        return base64.b64encode(value).decode()
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, numbers.Real):
        return float(value) if math.isfinite(value) else repr(float(value))
    if isinstance(value, datetime.date):
        return value.isoformat()
    if isinstance(value, Mapping):
        return {str(key): _as_json(inner, depth + 1) for key, inner in value.items()}
    if isinstance(value, Iterable):
        return [_as_json(inner, depth + 1) for inner in value]
    raise TypeError(f"An output holds text, bytes and JSON, but got {type(value).__name__}.")


def _show_plainly(data: Mapping[str, Any]) -> None:
    """A picture goes to the stage, if there is one."""
    text, png = data.get("text/plain"), data.get("image/png", b"")
    if isinstance(png, str):
        png = base64.b64decode(png)
    if png.startswith(_PNG_OPENING) and len(png) >= len(_PNG_OPENING) + 8:
        sides = struct.unpack_from(">II", png, len(_PNG_OPENING))
        if all(0 < side <= _MAX_FIGURE_SIDE for side in sides):
            screen.display.show_figure(next(_figure_numbers), png, sides[0], "Figure")
    if text is not None:
        print(text)
