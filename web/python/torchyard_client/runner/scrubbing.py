"""Carries out what the page's scrubber asks of the script's history. The kernel chooses the moment."""

import builtins
import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, cast

from torchyard_client.runner.outputs import outputs
from torchyard_client.runner.program import Program
from torchyard_client.stage.screen import screen
from torchyard_client.transport import stepping
from torchyard_client.transport.control import control
from torchyard_client.transport.session import session

if TYPE_CHECKING:
    from torchyard_client.rewinding.timeline import Timeline

_ROUNDS_OF_CALLBACKS = 3
"""One callback may submit the next, and some scripts never stop doing so."""


def _timeline() -> "Timeline | None":
    return cast("Timeline | None", stepping.follower)


def _run_callbacks() -> bool:
    """Says whether there were any."""
    for done in range(_ROUNDS_OF_CALLBACKS):
        if not any(each.positions for each in session.submissions):
            return done > 0
        session.settle()
        session.run_callbacks()
    return True


class Scrubbing:
    def __init__(
        self, program: Program, report: Callable[[BaseException], object], keep_files: Callable[[], None]
    ) -> None:
        self._program, self._report, self._keep_files = program, report, keep_files
        self._requests: deque[dict[str, Any]] = deque()
        self._branched: tuple[Timeline, int] | None = None
        """With the step, until it is known whether training has gone on from there."""

    @property
    def is_asked(self) -> bool:
        return bool(self._requests)

    @property
    def is_showing(self) -> bool:
        return (timeline := _timeline()) is not None and timeline.shown is not None

    @property
    def can_serve_here(self) -> bool:
        """While the script is held in its own code. In the middle of a step, a branch would mix two of them."""
        if stepping.set_aside is not None:  # as inside `with history.at(...)`
            return False
        timeline = _timeline()
        if timeline is None or self.is_showing or control.is_at_boundary:
            return True
        return not (control.has_frames or control.is_inside_run or timeline.loops.is_inside_turn())

    def hear(self, request: dict[str, Any]) -> None:
        """A step that has not been shown yet gives way to the next request."""
        if self._requests and self._requests[-1]["action"] == "show" and request["action"] != "save":
            self._requests.pop()
        self._requests.append(request)

    def withdraw(self) -> None:
        """The run has been resumed before a step could be shown."""
        if self._requests and self._requests[-1]["action"] in ("show", "resume"):
            revision = self._requests.pop()["revision"]
            if timeline := cast("Timeline | None", stepping.follower or stepping.set_aside):
                timeline.revision = revision

    def serve(self) -> None:
        while self._requests:
            request = self._requests.popleft()
            if (timeline := _timeline()) is None:
                continue
            with outputs.focused(timeline.cell):
                notice = ""
                try:
                    notice = self._carry_out(timeline, request["action"], request["step"])
                except Exception as error:
                    notice = str(error)
                    self._report(error)
                timeline.revision = request["revision"]
                screen.settle()
                if timeline.is_open:
                    timeline.tell(notice)

    def leave(self) -> None:
        """Return to the end, since the script is about to go on."""
        if (timeline := _timeline()) and timeline.shown is not None:
            timeline.show(None)
            self._inspect_again(timeline)
            timeline.tell()

    def tell(self) -> None:
        """At the end of an execution."""
        if (timeline := _timeline()) and timeline.step:
            with outputs.focused(timeline.cell):
                timeline.loops.forget_call()
                timeline.tell()

    @contextmanager
    def at_end(self) -> Iterator[None]:
        """For the page's own lines, as for a widget's callback: what that changes must outlast the scrubbing."""
        timeline = _timeline()
        shown = timeline and timeline.shown
        if timeline and shown:
            timeline.show(None)
        try:
            yield
        finally:
            if timeline and shown and timeline.is_open:
                timeline.show(shown.step)

    @contextmanager
    def lending(self) -> Iterator[None]:
        """For a line at the prompt: the variables of the function that has the history, whose names are free."""
        names, timeline = self._program.namespace.names, _timeline()
        local = timeline.restarts.variables() if timeline else {}
        lent = {
            name: value for name, value in local.items() if name not in names and name not in vars(builtins)
        }
        names.update(lent)
        try:
            yield
        finally:
            for name, value in lent.items():
                if name in names and names[name] is value:
                    del names[name]

    def is_branch_stranded(self) -> bool:
        """Whether the script had left its training loop when the page branched. Says so only once."""
        branched, self._branched = self._branched, None
        timeline = _timeline()
        return timeline is not None and not timeline.has_frames and branched == (timeline, timeline.step)

    def sequel(self) -> Callable[[], Any] | str | None:
        """What takes training that is over on from its branch: code, "frames", or nothing that is known."""
        self._branched = None
        if (timeline := _timeline()) is None:
            return None
        outputs.focus(timeline.cell)
        if rest := timeline.restarts.rest_from(timeline.sequel):
            return rest
        if timeline.has_frames:
            return "frames"
        print(
            f"Torchyard: the model is back at step {timeline.step}, but the code that trained it is over and cannot "
            "be taken up again. Train on at the prompt or in a cell. For a branch that goes on by itself, put the "
            "training loop after ui.history(), in the same block.",
            file=sys.stderr,
        )
        return None

    def _carry_out(self, timeline: "Timeline", action: str, step: int | None) -> str:
        if timeline.shown is None:
            _run_callbacks()  # they belong to the end
        step = None if step is None else int(step)
        if action == "resume":
            self.leave()
            return ""
        wanted = None if step is None else timeline.find(step)
        if wanted is not timeline.shown:
            timeline.show(step)
            if action != "branch":
                self._draw(timeline)
                self._inspect_again(timeline)
        if action == "branch":
            timeline.branch()
            self._branched = timeline, timeline.step
        elif action == "save":
            from torchyard_client.rewinding import history  # which the script has imported by now

            history.save(timeline, path := history.unused_path((timeline.shown or timeline).step))
            self._keep_files()
            return f"Saved as {path}"
        return ""

    def _draw(self, timeline: "Timeline") -> None:
        if "draw" in self._program.frame_functions():
            with timeline.undoing(), screen.looking_back():
                self._program.call("draw")
                if timeline.shown is not None and _run_callbacks():
                    self._program.call("draw")

    def _inspect_again(self, timeline: "Timeline") -> None:
        for inspect in list(screen.inspected.values()):
            if message := inspect():
                label = f"step {(timeline.shown or timeline).step}"
                screen.display.send(message | {"label": label, "isRewound": True})
