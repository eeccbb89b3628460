"""Runs scripts in this process, against a display and a session that only keep notes."""

import sys
import textwrap
from pathlib import Path

import pytest

CLIENT = Path(__file__).resolve().parents[2] / "web" / "python"


class NotedDisplay:
    def __init__(self):
        self.batches = []
        self.input = []
        """One list of events for each look at the input."""
        self.choices = []
        """Likewise, for the controls."""
        self.messages = []
        self.waits = 0
        self.flush_requests = 0

    def show(self, batch):
        """Notes each shape as its kind, its four numbers, its colour and its text."""
        from torchyard_client.stage.shapes import GEOMETRY

        self.size = (batch.width, batch.height)
        looks = [(detail, "") if isinstance(detail, str) else detail[1:3] for detail in batch.details]
        self.batches.append(
            [(*GEOMETRY.unpack(each), *look) for each, look in zip(batch.geometry, looks, strict=True)]
        )

    def send(self, message):
        self.messages.append(message)

    def take_choices(self):
        return self.choices.pop(0) if self.choices else []

    def wait_for_room(self):
        self.waits += 1

    def flush_soon(self):
        self.flush_requests += 1

    def take_input(self):
        return self.input.pop(0) if self.input else []


class NotedSession:
    """Scripts reach it as `session`. A callback in `due` runs when asked; one in `late` only after a wait."""

    def __init__(self):
        self.due = []
        self.late = []

    @property
    def callbacks_pending(self):
        return bool(self.due or self.late)

    def run_callbacks(self):
        while self.due:
            self.due.pop(0)()

    def wait(self, timeout):
        self.due, self.late = self.due + self.late, []

    def finish(self):
        self.wait(None)
        self.run_callbacks()


@pytest.fixture
def display(_own_interpreter_state):
    return NotedDisplay()


@pytest.fixture
def session(monkeypatch, _own_interpreter_state):
    noted = NotedSession()
    monkeypatch.setattr("builtins.session", noted, raising=False)
    return noted


@pytest.fixture
def _own_interpreter_state(monkeypatch, tmp_path):
    # Last on the path, so that the client's `torch` never shadows PyTorch.
    monkeypatch.setattr(sys, "path", [*sys.path, str(CLIENT)])
    monkeypatch.setattr(sys, "argv", sys.argv)
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
    yield
    for path in tmp_path.glob("*.py"):
        sys.modules.pop(path.stem, None)


@pytest.fixture
def run(tmp_path, display, session):
    """Runs `source` as main.py, beside the modules given by keyword, and returns the outcome."""
    from torchyard_client.runner import lifecycle

    def run_script(source, *, frames=None, args=(), **modules):
        for name, text in {"main": source, **modules}.items():
            content = text if isinstance(text, bytes) else textwrap.dedent(text).lstrip("\n").encode()
            (tmp_path / f"{name}.py").write_bytes(content)
        steps = lifecycle.run(
            tmp_path / "main.py", session, display, args=args, frames=frames, frame_seconds=60
        )
        while True:
            try:
                next(steps)
            except StopIteration as end:
                return end.value

    return run_script
