"""The server's end of one actor, and of each of its engines."""

import asyncio
import contextlib
import itertools
import logging
from collections import deque
from collections.abc import Awaitable, Callable
from typing import Any, Protocol

from torchyard.engine.system.limits import EngineLimits, Offer, Usage
from torchyard.pool import reasons
from torchyard.pool.base import EngineListener, unavailable
from torchyard.pool.cluster.messages import (
    RECEIPT_BYTES,
    Acquire,
    Data,
    Greeting,
    Kill,
    Logged,
    Lost,
    Message,
    Offered,
    Outbox,
    Taken,
    UsageReport,
)
from torchyard.wire.frames import WINDOW_BYTES

logger = logging.getLogger(__name__)

NODE_LOST = "The engine was lost with the cluster node that it ran on. Run again to get a new one."

_UNREADABLE = "The engine was ended, since the server could not read what it sent."
_CLOSE_SECONDS = 10.0


class ActorFailed(Exception):
    """The message is Ray's account of it."""


class Actor(Protocol):
    """An `EngineActor`, wherever it runs."""

    def call(self, method: str, *arguments: object) -> Awaitable[Any]:
        """Raises `ActorFailed`."""

    def kill(self) -> None: ...


class RemoteEngine:
    def __init__(self, number: int, person: str, outbox: Outbox, forget: Callable[[], object]) -> None:
        self.person = person
        self.usage = Usage()
        self.ending: str | None = None
        self.settled = asyncio.Event()
        """Set once it is ready, or has ended."""
        self._number, self._outbox, self._forget = number, outbox, forget
        self._listener: EngineListener | None = None
        self._output: deque[bytes] = deque()
        self._paused = False
        self._written = self._taken = 0
        self._delivered = self._receipted = 0

    @property
    def backlog(self) -> int:
        return self._written - self._taken

    def attach(self, listener: EngineListener) -> None:
        self._listener = listener
        self.resume_output()

    def write(self, data: bytes | memoryview) -> None:
        if self.ending is None:
            self._written += len(data)
            self._outbox.put(Data(self._number, bytes(data)))

    def pause_output(self) -> None:
        self._paused = True

    def resume_output(self) -> None:
        self._paused = False
        asyncio.get_running_loop().call_soon(self._deliver)

    def offer(self, offer: Offer | None) -> None:
        if self.ending is None:
            self._outbox.put(Offered(self._number, offer))

    def kill(self) -> None:
        self._listener = None
        self._output.clear()
        self._end(reasons.STOPPED)

    def hear(self, message: Message) -> None:
        match message:
            case Data(_, data):
                self._output.append(data)
            case Taken(_, total):
                self._taken = total
                if self._listener is not None and self.backlog <= WINDOW_BYTES // 4:
                    self._listener.on_drained()
            case UsageReport(_, usage):
                self.usage = usage
                self.settled.set()
            case Lost(_, reason):
                self._end(reason)
        self._deliver()

    def _end(self, reason: str) -> None:
        if self.ending is None:
            self.ending, self._taken = reason, self._written
            self._outbox.put(Kill(self._number))  # after a loss too, for the actor to forget it
            self._forget()
            self.settled.set()

    def _deliver(self) -> None:
        while self._output and self._listener is not None and not self._paused:
            data = self._output.popleft()
            self._delivered += len(data)
            try:
                self._listener.on_output(data)
            except Exception:  # as on a socket of its own, nonsense from one engine ends only that one
                logger.exception("The server could not read an engine's output")
                self._output.clear()
                self._end(_UNREADABLE)
        if self.ending is None:
            if self._delivered - self._receipted >= RECEIPT_BYTES:
                self._receipted = self._delivered
                self._outbox.put(Taken(self._number, self._delivered))
        elif self._listener is not None and not self._output:
            listener, self._listener = self._listener, None
            listener.on_lost(self.ending)


class Link:
    """A call that fails is never repeated, since it may have arrived: the actor is given up instead."""

    def __init__(self, name: str, actor: Actor, greeting: Greeting, silence_seconds: float) -> None:
        self.name, self.greeting = name, greeting
        self.alive = True
        self.engines: dict[int, RemoteEngine] = {}
        self._actor = actor
        self._silence_seconds = silence_seconds
        self._numbers = itertools.count()
        self._outbox = Outbox()
        self._pumps = [asyncio.create_task(self._pump(step)) for step in (self._tell, self._hear)]

    async def acquire(self, limits: EngineLimits) -> RemoteEngine:
        number = next(self._numbers)
        engine = RemoteEngine(number, limits.person, self._outbox, lambda: self.engines.pop(number))
        self.engines[number] = engine
        self._outbox.put(Acquire(number, limits))
        try:
            await engine.settled.wait()
        except BaseException:
            engine.kill()
            raise
        if engine.ending is not None:
            raise unavailable(engine.ending)
        return engine

    async def close(self) -> None:
        """Return once its engines are gone, if the node still answers."""
        if self.alive:
            self._end(reasons.SHUTTING_DOWN)
            try:
                with contextlib.suppress(ActorFailed, TimeoutError):
                    await asyncio.wait_for(self._actor.call("close"), _CLOSE_SECONDS)
            finally:
                self._actor.kill()

    async def _pump(self, step: Callable[[], Awaitable[None]]) -> None:
        try:
            while self.alive:
                await step()
        except TimeoutError:
            logger.warning("%s is lost: it was silent for %g seconds.", self.name, self._silence_seconds)
        except ActorFailed as error:
            logger.warning("%s is lost: %s", self.name, error)
        except Exception:
            logger.exception("%s is given up after an error in the server", self.name)
        if self.alive:
            self._end(NODE_LOST)
            self._actor.kill()

    async def _tell(self) -> None:
        await self._outbox.wait()
        await self._actor.call("tell", self._outbox.take())

    async def _hear(self) -> None:
        async with asyncio.timeout(self._silence_seconds):
            batch: list[Message] = await self._actor.call("hear")
        for message in batch:
            if isinstance(message, Logged):
                logger.warning("%s: %s", self.name, message.line)
            elif engine := self.engines.get(message.engine):
                engine.hear(message)

    def _end(self, reason: str) -> None:
        self.alive = False
        for pump in self._pumps:
            pump.cancel()
        for number, engine in list(self.engines.items()):
            engine.hear(Lost(number, reason))
