"""What runs on a node: a `LocalPool` at the far end of a `Link`. It never imports PyTorch."""

import asyncio
import contextlib
import logging
import os
from dataclasses import replace

from torchyard.engine.system.limits import EngineLimits, Offer, Usage
from torchyard.pool.base import Engine, EngineUnavailable, Pool
from torchyard.pool.cluster import datasets, messages
from torchyard.pool.cluster.messages import (
    OUTPUT_WINDOW_BYTES,
    RECEIPT_BYTES,
    Acquire,
    Assignment,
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
from torchyard.pool.local import LocalPool

_REPORT_SECONDS = 0.25


class _Relay:
    """One engine's listener, from the request for it until its end."""

    def __init__(self, number: int, pool: Pool, limits: EngineLimits, outbox: Outbox) -> None:
        self._number = number
        self._outbox = outbox
        self._engine: Engine | None = None
        self._written = self._reported_taken = 0
        self._output = self._output_taken = 0
        self._reported_usage: Usage | None = None
        self._acquiring = asyncio.create_task(self._acquire(pool, limits))

    async def _acquire(self, pool: Pool, limits: EngineLimits) -> None:
        try:
            self._engine = await pool.acquire(limits)
        except EngineUnavailable as error:
            self.on_lost(str(error))
        else:
            self.report()
            self._engine.attach(self)

    def write(self, data: bytes) -> None:
        if self._engine is not None:
            self._written += len(data)
            self._engine.write(data)
            self._report_taken(RECEIPT_BYTES)

    def output_taken(self, total: int) -> None:
        self._output_taken = total
        if self._engine is not None and self._output - total < OUTPUT_WINDOW_BYTES:
            self._engine.resume_output()

    def offer(self, offer: Offer | None) -> None:
        if self._engine is not None:
            self._engine.offer(offer)

    def kill(self) -> None:
        self._acquiring.cancel()
        if self._engine is not None:
            self._engine.kill()

    def report(self) -> None:
        if self._engine is not None and self._engine.usage != self._reported_usage:
            self._reported_usage = self._engine.usage
            self._outbox.put(UsageReport(self._number, self._reported_usage))
        self._report_taken(1)

    def _report_taken(self, at_least: int) -> None:
        if self._engine is not None:
            taken = self._written - self._engine.backlog
            if taken - self._reported_taken >= at_least:
                self._reported_taken = taken
                self._outbox.put(Taken(self._number, taken))

    def on_output(self, data: bytes) -> None:
        self._output += len(data)
        self._outbox.put(Data(self._number, data))
        if self._engine is not None and self._output - self._output_taken >= OUTPUT_WINDOW_BYTES:
            self._engine.pause_output()

    def on_drained(self) -> None:
        self._report_taken(1)

    def on_lost(self, reason: str) -> None:
        self.report()
        self._outbox.put(Lost(self._number, reason))


class _LogToServer(logging.Handler):
    def __init__(self, outbox: Outbox) -> None:
        super().__init__(logging.WARNING)
        self._outbox = outbox

    def emit(self, record: logging.LogRecord) -> None:
        self._outbox.put(Logged(record.getMessage()))


class EngineActor:
    """The server keeps one `tell` and one `hear` in flight, which keeps each direction in order."""

    _pool: LocalPool
    _outbox: Outbox

    def __init__(self) -> None:
        self._relays: dict[int, _Relay] = {}

    async def build(self) -> str:
        """Called first, by a server of any build: keep this and the constructor as they are."""
        return messages.build()

    async def start(self, assignment: Assignment) -> Greeting | str:
        """Gives the reason, if engines cannot start here."""
        # Ray sets it to 1 for the actor, and engines would inherit it.
        os.environ.pop("OMP_NUM_THREADS", None)
        os.environ["TORCHYARD_NODE_ADDRESS"] = assignment.address
        self._outbox = Outbox()
        logging.getLogger("torchyard").addHandler(_LogToServer(self._outbox))
        options, sharers = assignment.options, assignment.actors_on_node
        has_datasets = datasets.read_mark(options.datasets) == assignment.datasets_mark
        options = replace(
            options,
            memory_bytes=options.total_memory_bytes // sharers,
            datasets=options.datasets if has_datasets else None,
        )
        pool = self._pool = LocalPool(options, gpu_part=assignment.gpu_part)
        try:
            await pool.start()
        except EngineUnavailable as error:
            await pool.close()
            logged = [message.line for message in self._outbox.take() if isinstance(message, Logged)]
            return "\n".join([str(error), *logged])
        capacity = replace(pool.capacity, cores=max(pool.capacity.cores // sharers, 1))
        return Greeting(pool.backend, pool.confinement_gaps, capacity, has_datasets, pool.fallback)

    async def tell(self, batch: list[Message]) -> None:
        for message in batch:
            match message:
                case Data(number, data):
                    self._relays[number].write(data)
                case Taken(number, total):
                    self._relays[number].output_taken(total)
                case Acquire(number, limits):
                    self._relays[number] = _Relay(number, self._pool, limits, self._outbox)
                case Offered(number, offer):
                    self._relays[number].offer(offer)
                case Kill(number):
                    self._relays.pop(number).kill()

    async def hear(self) -> list[Message]:
        """Answers soon even with nothing to say, which shows that the node is alive."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_REPORT_SECONDS):
                await self._outbox.wait()
        for relay in self._relays.values():
            relay.report()
        return self._outbox.take()

    async def close(self) -> None:
        await self._pool.close()
