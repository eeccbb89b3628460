"""`torchyard run --output`: keeps a notebook's outputs as they come, and writes them into a copy of it."""

import io
import json
import os
import platform
import re
import signal
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from torchyard_client.runner.notebooks import code_cells, read_notebook
from torchyard_client.runner.outputs import Event, cell_of, outputs

_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_CELL_ID = re.compile(r"[a-zA-Z0-9_-]{1,64}")
_FIRST_MINOR_WITH_IDS = 5
_PLACE = "place"
"""In an output, until it is saved: the key of its cell or area."""
_SIGNALS = (signal.SIGINT, signal.SIGTERM)

Output = dict[str, Any]


class Transcript:
    """The `Sink` of a notebook's cells, whose keys are their numbers. The terminal still gets the text."""

    def __init__(self, path: Path) -> None:
        self._notebook = read_notebook(path)
        self._cells = {
            cell.key: self._notebook["cells"][cell.number - 1] for cell in code_cells(self._notebook, path)
        }
        for cell in self._cells.values():
            cell.update(outputs=[], execution_count=None)
            cell.get("metadata", {}).pop(
                "torchyard", None
            )  # the mark of outputs that are older than their code
        self._key: str | None = None
        self._clearing: set[str | None] = set()
        self._displays: dict[str, list[Output]] = {}
        self._stdout, self._stderr = sys.stdout, sys.stderr

    @contextmanager
    def saved_to(self, target: Path) -> Iterator[None]:
        """However the block ends."""
        outputs.sink = self
        sys.stdout, sys.stderr = _Stream("stdout", self._stdout), _Stream("stderr", self._stderr)
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            yield
        finally:
            handlers = [signal.signal(number, signal.SIG_IGN) for number in _SIGNALS]
            sys.stdout, sys.stderr = self._stdout, self._stderr
            outputs.close()
            self._save(target)
            for number, handler in zip(_SIGNALS, handlers, strict=True):
                signal.signal(number, handler)

    def focus(self, key: str | None) -> None:
        self._key = key

    def publish(self, event: Event) -> None:
        cell = self._cells[cell_of(self._key)]
        match event["kind"]:
            case "began":
                cell["execution_count"] = event["count"]
            case "clear" if event["wait"]:
                self._clearing.add(self._key)
            case "clear":
                self._clear(cell)
            case "update":
                self._update(event["displayId"], event)
            case "output":
                self._add(cell, event["output"], event.get("displayId"))

    def _clear(self, cell: dict[str, Any]) -> None:
        is_area = self._key != cell_of(self._key)
        cell["outputs"] = [each for each in cell["outputs"] if is_area and each[_PLACE] != self._key]

    def _update(self, name: str, content: Output) -> None:
        for output in self._displays.get(name, ()):
            output.update(data=content["data"], metadata=content["metadata"])

    def _add(self, cell: dict[str, Any], output: Output, name: str | None) -> None:
        if self._key in self._clearing:
            self._clearing.remove(self._key)
            self._clear(cell)
        output[_PLACE] = self._key
        if name is not None:
            self._update(name, output)
            self._displays.setdefault(name, []).append(output)
        kept = cell["outputs"]
        if output["output_type"] == "stream":
            if not kept or (kept[-1].get("name"), kept[-1][_PLACE]) != (output["name"], self._key):
                kept.append(output | {"text": []})
            kept[-1]["text"].append(output["text"])
            return
        kept.append(output)
        if output["output_type"] == "error":
            self._stdout.flush()
            print(_COLOUR.sub("", "\n".join(output["traceback"])), file=self._stderr)
        elif output["output_type"] == "execute_result":
            print(output["data"].get("text/plain", ""), file=self._stdout)

    def _save(self, target: Path) -> None:
        for cell in self._cells.values():
            cell["outputs"] = [_as_saved(output) for output in cell["outputs"]]
        _fill_in(self._notebook)
        text = json.dumps(self._notebook, indent=1, ensure_ascii=False) + "\n"
        draft = target.with_name(f".{uuid.uuid4().hex}.ipynb")
        try:
            with draft.open("x", encoding="utf-8", errors="backslashreplace") as file:
                file.write(text)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        except OSError as error:
            draft.unlink(missing_ok=True)
            raise SystemExit(f"Cannot write {target}: {error.strerror}.") from None


class _Stream(io.TextIOBase):
    encoding = "utf-8"

    def __init__(self, name: str, terminal: TextIO) -> None:
        self.name, self._terminal, self.buffer = name, terminal, terminal.buffer

    def writable(self) -> bool:
        return True

    def write(self, text: str) -> int:
        self._terminal.write(str.encode(text, errors="backslashreplace").decode())
        if text:
            outputs.add("stream", name=self.name, text=text)
        return len(text)

    def flush(self) -> None:
        self._terminal.flush()

    def fileno(self) -> int:
        return self._terminal.fileno()


def _as_saved(output: Output) -> Output:
    """Jupyter saves text as a list of lines."""
    del output[_PLACE]
    if output["output_type"] == "stream":
        text = "\n".join(map(_as_drawn, "".join(output["text"]).split("\n")))
        return output | {"text": text.splitlines(keepends=True)}
    if "data" not in output:
        return output
    texts = {kind: text for kind, text in output["data"].items() if kind.startswith(("text/", "image/svg"))}
    return output | {"data": output["data"] | {kind: text.splitlines(True) for kind, text in texts.items()}}


def _as_drawn(line: str) -> str:
    """What is left of a line that a progress bar has written over."""
    drawn = ""
    for part in line.split("\r"):
        drawn = part + drawn[len(part) :]
    return drawn


def _fill_in(notebook: dict[str, Any]) -> None:
    """Add what the format requires, and a notebook that was written by a program often lacks."""
    cells = notebook["cells"]
    least = _FIRST_MINOR_WITH_IDS if any("id" in cell for cell in cells) else 0
    notebook.update(nbformat=4, nbformat_minor=max(notebook.get("nbformat_minor", 4), least))
    language = {"name": "python", "version": platform.python_version()}
    notebook.setdefault("metadata", {}).setdefault("language_info", language)
    ids = set()
    for cell in cells:
        required: dict[str, Any] = {"metadata": {}, "source": []}
        if cell["cell_type"] == "code":
            required |= {"outputs": [], "execution_count": None}
        cell.update(required | cell)
        if notebook["nbformat_minor"] >= _FIRST_MINOR_WITH_IDS:
            name = cell.get("id")
            if not isinstance(name, str) or not _CELL_ID.fullmatch(name) or name in ids:
                cell["id"] = uuid.uuid4().hex[:8]
            ids.add(cell["id"])
