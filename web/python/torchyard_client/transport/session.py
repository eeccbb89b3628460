"""The client's end of a run: the queue of commands, the replies, and the errors that come late.

Commands are queued and sent in batches. Each has a position, which replies and failures refer to, and
the script's line that queued it. Nothing here waits except `wait`, `wait_for` and a full window.

When a queued call fails, the engine skips what follows, as native PyTorch would never have reached it. It goes
on once the error has been raised here, or at the end of a submission whose `on_error` will hear of it.
"""

import threading
from collections import deque
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from time import perf_counter
from typing import Any, Protocol

from torchyard.wire import VERSION, messages
from torchyard.wire.connection import Connection, ConnectionLost
from torchyard.wire.findings import REMEMBERED_CALLS
from torchyard.wire.messages import Failure
from torchyard_client.interpreter.origins import Line
from torchyard_client.transport import catching, errors
from torchyard_client.transport.server import Services
from torchyard_client.transport.trace import Trace
from torchyard_client.transport.turns import in_turn

BATCH_COMMANDS = 96
WINDOW_MESSAGES = 16
WINDOW_BYTES = 32 * 2**20
MAX_SKIPPED_CALLS = 50_000
"""A loop that reads nothing hears of a failure after this many calls."""


class Request:
    """A command whose result will come back."""

    __slots__ = ("done", "failure", "result")

    def __init__(self) -> None:
        self.done = False
        self.result: Any = None
        self.failure: Failure | None = None


class Submission(Protocol):
    """Work whose end the script hears of through a callback."""

    positions: range
    hears_errors: bool
    """Whether a failure at `positions` goes to a callback too."""

    def is_done(self) -> bool: ...

    def deliver(self) -> None: ...


class Session:
    def __init__(self) -> None:
        self.commands: list[Any] = []
        self.lines: list[Line | None] = []  # one for each position that `commands` covers
        self.sent = 0  # the position of the first queued command
        self.batch = BATCH_COMMANDS
        self.freed: list[int] = []
        self.next_id = 1
        self.failures: list[Failure] = []
        self.submissions: deque[Submission] = deque()
        self.hook_depth = 0
        self.mispredicted = False
        self.run_hook: Callable[..., None] | None = None
        self.after_failure: list[Callable[[], None]] = []
        self.on_report: Callable[[Any], None] = lambda report: None
        self.recorder: Any = None
        self.steps = 0  # of optimizers and prepared steps, counted as they are queued
        self.errors = 0  # of queued calls, counted as they arrive
        self.engine_memory: int | None = None
        self.tier: str | None = None  # of the latest prepared step
        self.trace = Trace()
        self.services = Services()
        self._connection: Connection | None = None
        self._in_flight: dict[int, tuple[list[Line | None], int]] = {}
        self._answered: deque[tuple[int, list[Line | None]]] = deque()
        self._has_unchecked = False  # losses, on a GPU, which a barrier has the engine look at
        self._bytes_in_flight = 0
        self._queued_bytes = 0
        self._waited = 0.0
        self._requests: dict[int, Request] = {}
        self._origins: dict[int, Line | None] = {}
        self._counts = dict.fromkeys(("round_trips", "messages", "bytes_sent", "bytes_received"), 0)

    def connect(self, connection: Connection, services: Services) -> None:
        self._connection, self.services = connection, services

    @property
    def position(self) -> int:
        return self.sent + len(self.lines)

    @property
    def stats(self) -> dict[str, int]:
        return {**self._counts, "operations": self.position, "waited_ms": round(self._waited * 1000)}

    def unrecorded(self) -> AbstractContextManager[None]:
        """Calls made inside are bookkeeping, and no part of a step that is being prepared."""
        return nullcontext() if self.recorder is None else self.recorder.paused()

    @in_turn
    def new_id(self) -> int:
        self.next_id += 1
        return self.next_id - 1

    def take_freed(self) -> list[int]:
        freed, self.freed = self.freed, []
        return freed

    @in_turn
    def queue(self, command: Any, line: Line | None = None) -> None:
        self.commands.append(command)
        self.lines.append(line)

    def queue_frees(self) -> None:
        if self.freed:
            self.queue((messages.FREE, self.take_freed()))

    @in_turn
    def make_room(self, size: int) -> None:
        """Call before queueing `size` bytes of data, so that no message grows far past one chunk."""
        if self._queued_bytes + size > messages.CHUNK_BYTES:
            self.flush()
        self._queued_bytes += size

    @in_turn
    def request(self, command: Any, line: Line | None) -> Request:
        request = self._requests[self.position] = Request()
        self.queue(command, line)
        return request

    def barrier(self) -> Request:
        """A request that is done once everything queued before it has run."""
        return self.request((messages.BARRIER,), None)

    @in_turn
    def flush(self) -> None:
        self.queue_frees()
        if not self.commands:
            return
        message = messages.pack((VERSION, self.sent, self.commands))
        self.trace.sent(self.commands, len(message))
        self._in_flight[self.sent] = (self.lines, len(message))
        self._bytes_in_flight += len(message)
        self.sent += len(self.lines)
        self.commands, self.lines, self._queued_bytes = [], [], 0
        self._counts["messages"] += 1
        self._counts["bytes_sent"] += len(message)
        self._connected().send(message)
        # Inside a hook, the messages that led to it cannot be answered until it returns.
        while len(self._in_flight) > WINDOW_MESSAGES + self.hook_depth or (
            self._bytes_in_flight > WINDOW_BYTES and len(self._in_flight) > self.hook_depth
        ):
            self.wait(None)

    def _connected(self) -> Connection:
        if self._connection is None:
            raise ConnectionLost("This script is not connected to an engine.")
        return self._connection

    @in_turn
    def wait(self, timeout: float | None) -> bool:
        """Take one message from the engine, if one comes within `timeout` seconds."""
        started = perf_counter()
        message = self._connected().receive(timeout)
        self._waited += perf_counter() - started
        if message is None:
            return False
        self._counts["bytes_received"] += len(message)
        kind, *content = messages.unpack(message)
        if kind == messages.CALLBACK and self.run_hook is not None:
            self.run_hook(*content)
        else:
            self._take_reply(*content)
        return True

    def _take_reply(
        self,
        first: int,
        results: list[Any],
        failures: list[Any],
        warnings: list[Any],
        reports: list[Any],
        has_unchecked: bool,
        memory: int | None = None,
        tier: str | None = None,
    ) -> None:
        if first not in self._in_flight:
            raise ConnectionLost(f"The engine could not read a message: {failures}")
        lines, size = self._in_flight.pop(first)
        self._bytes_in_flight -= size
        answered = self._answered
        answered.append((first, lines))
        while len(answered) > 1 and answered[1][0] < first - REMEMBERED_CALLS:
            answered.popleft()
        self._has_unchecked = has_unchecked
        for report in reports:
            self.on_report(report)
        if memory is not None:
            self.engine_memory = memory
        self.tier = tier or self.tier
        for position, result in results:
            request = self._requests.pop(position)
            request.done, request.result = True, result
        for failure in map(Failure._make, failures):
            self.errors += 1
            self.mispredicted |= failure.mispredicted
            if failure.position == failure.origin and failure.position - first < len(lines):
                self._origins[failure.origin] = lines[failure.position - first]
            if failure.position in self._requests:
                request = self._requests.pop(failure.position)
                request.done, request.failure = True, failure
            else:
                self.failures.append(failure)
        for position, category, text in warnings:
            errors.warn(category, text, lines[position - first])

    def line_at(self, position: int) -> Line | None:
        """Of a command that the engine may still remember."""
        flying = ((first, lines) for first, (lines, _) in self._in_flight.items())
        found = (
            lines[position - first]
            for first, lines in (*self._answered, *flying)
            if 0 <= position - first < len(lines)
        )
        return next(found, None)

    @in_turn
    def wait_for(self, request: Request) -> None:
        """One round trip. The caller takes what it needs from the result, then calls `raise_failures`."""
        if request.done:
            return
        self.flush()
        self._counts["round_trips"] += 1
        with self.trace.waiting():
            while not request.done:
                self.wait(None)

    def error_for(self, failure: Failure) -> Exception:
        return errors.late_error(failure, self._origins.get(failure.origin))

    @in_turn
    def raise_failures(self, request: Request | None = None) -> None:
        """Raise the earliest failure that no callback will hear of, or else the request's own."""
        if self.failures:
            self._raise_unclaimed()
        if request is not None and request.failure is not None:
            failure = request.failure
            if failure.origin != failure.position:
                raise self.error_for(failure)
            self._origins.pop(failure.origin, None)
            raise errors.error_of(failure)

    @in_turn
    def confirm(self, since: int) -> None:
        """Wait for the calls from that position on, so that an error of theirs is raised here and now."""
        self.wait_for(self.barrier())
        self._raise_unclaimed(since)

    def await_connection(self) -> None:
        """Return once the server can be reached, for a request that failed. Raises if the run is lost."""
        self.wait_for(self.barrier())

    def resume(self, since: int) -> None:
        """Calls queued from now on run, even if one from that position on has failed."""
        self.queue((messages.RESUME, since))

    def recover(self) -> None:
        for forget in self.after_failure:
            forget()

    def _unclaimed(self) -> list[Failure]:
        claims = [each.positions for each in self.submissions if each.hears_errors]
        return [f for f in self.failures if not any(f.position in positions for positions in claims)]

    def _raise_unclaimed(self, on_time_since: int | None = None) -> None:
        if not self._unclaimed():
            return
        self._drain()
        failure = self._unclaimed()[0]
        if on_time_since is None and threading.current_thread() is not threading.main_thread():
            raise self.error_for(failure)  # and the main thread, whose calls are being skipped, must hear too
        self.failures = [other for other in self.failures if other.position < failure.position]
        # What was submitted after it has been skipped, and so has no result to tell of.
        self.submissions = deque(it for it in self.submissions if it.positions.stop <= failure.position)
        self.resume(0)
        self.recover()
        if on_time_since is not None and failure.origin >= on_time_since:
            raise errors.error_of(failure)
        error = self.error_for(failure)
        if catching.could_catch([failure.type]):
            errors.notice(
                f"a queued call failed ({failure.type}: {failure.message.partition(chr(10))[0]}), and the calls "
                "after it were skipped. A try that was not around that call is about to catch its error."
            )
        raise error

    def _drain(self) -> None:
        self.flush()
        while len(self._in_flight) > self.hook_depth:
            self.wait(None)

    @in_turn
    def settle(self) -> None:
        """Wait for every call that is queued, and raise the error of one that failed. No callback runs."""
        if self.recorder is None and not self.hook_depth:
            self._drain()
            self.raise_failures()

    @property
    def callbacks_pending(self) -> bool:
        return bool(self.submissions)

    @in_turn
    def run_callbacks(self) -> None:
        """Send what is queued and run the callbacks that are due, in order, without waiting."""
        self.flush()
        while self._in_flight and self.wait(0):
            pass
        self.raise_failures()
        for _ in range(len(self.submissions)):
            if not (self.submissions and self.submissions[0].is_done()):
                break
            self.submissions.popleft().deliver()
        self.flush()

    @in_turn
    def finish(self) -> None:
        """Wait until every callback has run and every call has ended."""
        while self.submissions or self.commands or self._in_flight:
            self._drain()
            self.run_callbacks()
            if not self.submissions:
                self._drain()
        if self._has_unchecked:
            self.barrier()
            self._drain()
        self.raise_failures()


session = Session()
