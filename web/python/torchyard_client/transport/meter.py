"""The status bar's figures, read off the traffic that a run has anyway."""

from collections.abc import Callable
from time import perf_counter
from typing import Any

from torchyard.wire.connection import Connection
from torchyard_client.transport.session import session

REPORT_SECONDS = 0.25
_RATE_SECONDS = 1.0
_SLOWEST_RATE = 0.05


class Meter:
    """A `Connection` that reports a few times a second, for as long as the engine answers."""

    def __init__(
        self,
        connection: Connection,
        on_report: Callable[[dict[str, Any]], None],
        on_streaming: Callable[[], None] = lambda: None,
    ) -> None:
        """`on_streaming` is called after each message that is sent ahead of an earlier one's answer."""
        self._connection, self._on_report, self._on_streaming = connection, on_report, on_streaming
        self._unanswered = 0
        self._sent_at = self._reported_at = 0.0
        self._trips: list[float] = []
        self._trip: float | None = None
        self.restart()

    def restart(self) -> None:
        """Count steps from now, after a time in which nothing ran."""
        self._steps = session.steps
        self._since: float | None = None
        self._rate: float | None = None

    def send(self, message: bytes) -> None:
        self._unanswered += 1
        self._sent_at = perf_counter()
        self._connection.send(message)
        if self._unanswered > 1:
            self._on_streaming()

    def receive(self, timeout: float | None = None) -> bytes | None:
        message = self._connection.receive(timeout)
        if message is not None:
            now = perf_counter()
            # Any other answer may have lain in a queue, at either end.
            if self._unanswered == 1 and timeout != 0:
                self._trips.append(now - self._sent_at)
            self._unanswered = max(0, self._unanswered - 1)
            if now - self._reported_at >= REPORT_SECONDS:
                self.report()
        return message

    def report(self) -> None:
        now = self._reported_at = perf_counter()
        self._count_steps(now)
        if self._trips:
            self._trip, self._trips = sorted(self._trips)[len(self._trips) // 2] * 1000, []
        gauges = {"memory": session.engine_memory, "tier": session.tier}
        self._on_report({"steps": self._rate, "trip": self._trip, **gauges})

    def _count_steps(self, now: float) -> None:
        """Counting begins with a step, so that the time before training does not lower the rate."""
        taken = session.steps - self._steps
        elapsed = 0.0 if self._since is None else now - self._since
        if taken and (self._since is None or elapsed >= _RATE_SECONDS):
            self._rate = taken / elapsed if elapsed else None
            self._since, self._steps = now, session.steps
        elif not taken and elapsed > max(2 * _RATE_SECONDS, 3 / (self._rate or _SLOWEST_RATE)):
            self.restart()
