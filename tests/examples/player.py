"""Plays an example with no browser. This file runs in the client, where `torch` is ours."""

import importlib
import sys

from torchyard_client.compiled.prepared import PreparedStep
from torchyard_client.stage.screen import NoDisplay, screen
from torchyard_client.transport.session import session


class User(NoDisplay):
    """Its generators yield once for each frame that should pass."""

    def __init__(self):
        self.events = []

    def take_input(self):
        events, self.events = self.events, []
        return events

    def wait(self, frames):
        yield from range(frames)

    def until(self, condition, frames=2000):
        for _ in range(frames):
            if condition():
                return
            yield
        raise AssertionError(f"still false after {frames} frames")

    def choose(self, choices):
        """Set controls by their labels. True presses an action."""
        for label, value in choices.items():
            screen.controls.choose(label, value)
        yield

    def pointer(self, kind, x, y):
        self.events.append({"kind": kind, "x": x, "y": y})
        yield from self.wait(2)  # this frame's input has been read already

    def drag(self, *places):
        yield from self.pointer("down", *places[0])
        for place in places[1:]:
            yield from self.pointer("move", *place)
        yield from self.pointer("up", *places[-1])


def play(scenario):
    """Run example.py, and give the callbacks of a script in which `scenario` has a turn before each frame."""
    user = User()
    screen.attach(user)
    example = importlib.import_module("example")
    turns = scenario(example, user)

    def update():
        # However slow the machine, a turn sees the results of the frame before.
        while session.callbacks_pending:
            session.wait(1)
            session.run_callbacks()
        try:
            next(turns)
        except StopIteration:
            for step in vars(example).values():
                if isinstance(step, PreparedStep) and step._cache is not None:
                    assert step.stats["replay"] != "python", step.stats
            print("played to the end")
            sys.exit()
        example.update()

    theirs = {name: getattr(example, name, None) for name in ("draw", "on_click", "on_key")}
    return {"update": update, **theirs}
