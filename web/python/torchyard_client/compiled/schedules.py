"""Steps a scheduler ahead of the engine, so that many steps with their settings go as one submission.

That is right only while the scheduler changes nothing but settings. So the submission ends at the step after
which it changes anything else that the step reads, and is queued before the scheduler uses any tensor.
"""

from collections.abc import Callable
from typing import Any

from torchyard_client.compiled.cache import Replay
from torchyard_client.compiled.optimizers import membership
from torchyard_client.compiled.recording import Recording
from torchyard_client.core import dispatch
from torchyard_client.transport import turns
from torchyard_client.transport.session import session

Schedule = list[dict[str, Any] | None]
"""The optimizers' settings for each step, or None where they stay."""


def settings_of(recording: Recording) -> dict[str, Any]:
    return {binding.name: binding.settings() for binding in recording.optimizers}


class Scheduled:
    """Takes up to `most` steps through `submit`, whose result it keeps."""

    @turns.section()
    def __init__(self, replay: Replay, scheduler: Any, most: int, submit: Callable[[Schedule], Any]) -> None:
        self.schedule: Schedule = []
        self.result: Any = None
        self._submit, self._is_sent, self._is_stepping = submit, False, False
        look = _looker(replay, scheduler)
        first, last = look(), None
        dispatch.watchers.append(self)
        try:
            while len(self.schedule) < most and not self._is_sent:
                settings = settings_of(replay.recording)
                self.schedule.append(None if settings == last else settings)
                last, self._is_stepping = settings, True
                scheduler.optimizer._opt_called = True  # or it warns that it is stepped before the optimizer
                scheduler.step()
                self._is_stepping = False
                if look() != first:
                    break
        finally:
            dispatch.watchers.remove(self)
            self._send()  # also if the scheduler raises, since the steps before that natively happen

    def _send(self) -> None:
        if self.schedule and not self._is_sent:
            self._is_sent = True
            session.make_room(200 * len(self.schedule))
            self.result = self._submit(self.schedule)

    def before(self, *_: Any) -> None:
        if self._is_stepping:
            self._send()

    def after(self, *_: Any) -> None:
        pass


def _looker(replay: Replay, scheduler: Any) -> Callable[[], Any]:
    """Gives a function whose result stays equal for as long as the recording fits."""
    recording, guards = replay.recording, replay.recording.guards
    own = [each for name, each in vars(scheduler).items() if name != "optimizer"]
    parts = [item for each in own for item in (each if isinstance(each, list) else [each])]
    if (
        type(scheduler).__module__ == "torch.optim.lr_scheduler"
        and not any(callable(each) or hasattr(each, "step") for each in parts)
        and not any(map(guards.reaches, (scheduler, *own, *scheduler.optimizer.param_groups)))
    ):
        return lambda: membership(scheduler.optimizer)  # it runs none of the script's code

    def look() -> Any:
        swaps = guards.match()
        return None if swaps is None else ({old: id(new) for old, new in swaps.items()}, recording.numbers())

    return look
