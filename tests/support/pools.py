"""Every kind of pool, and a way to use one from a test that waits. Needs only PyTorch, pytest and msgpack."""

import asyncio
import contextlib
import os
import queue
import threading
from unittest import mock

import pytest

from support.second_device import SECOND, environment
from torchyard.engine.process.parent import EngineOptions
from torchyard.engine.system.limits import EngineLimits
from torchyard.pool.local import LocalPool
from torchyard.wire.connection import ConnectionLost
from torchyard.wire.frames import MessageReader, with_length
from torchyard.wire.jobs import decode_job_reply, encode_job


def _on_ray(device, **variables):
    from support.clusters import ray_pool

    return ray_pool(device, **variables)


POOLS = {
    "local": lambda device, **_: contextlib.nullcontext(LocalPool(EngineOptions(device))),
    "ray": _on_ray,
}
"""Each gives a context manager around a pool that has not been started."""

KINDS = ["local", pytest.param("ray", marks=pytest.mark.long)]


class Driver:
    """Runs a pool on an event loop of its own."""

    def __init__(self, pool):
        self.pool = pool
        self.loop = asyncio.new_event_loop()
        threading.Thread(target=self.loop.run_forever, daemon=True).start()

    def wait(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self.loop).result(300)

    @contextlib.contextmanager
    def engine(self, **limits):
        joined = Joined(self.wait(self.pool.acquire(EngineLimits(**limits))), self.loop)
        try:
            yield joined
        finally:
            self.loop.call_soon_threadsafe(joined.engine.kill)


@contextlib.contextmanager
def started(pool):
    driver = Driver(pool)
    try:
        driver.wait(pool.start())
        yield driver
    finally:
        driver.wait(pool.close())
        driver.loop.call_soon_threadsafe(driver.loop.stop)


@contextlib.contextmanager
def driving(kind, device="cpu", **variables):
    with contextlib.ExitStack() as stack:
        variables |= environment() if device == SECOND else {}
        with mock.patch.dict(os.environ, variables):
            pool = stack.enter_context(POOLS[kind]("cuda" if device == SECOND else device, **variables))
            driver = stack.enter_context(started(pool))
        yield driver


class Joined:
    """A `Connection` to an engine."""

    def __init__(self, engine, loop):
        self.engine = engine
        self._loop = loop
        self._reader = MessageReader()
        self._heard = queue.Queue()
        loop.call_soon_threadsafe(engine.attach, self)

    def send(self, message):
        self._loop.call_soon_threadsafe(self.engine.write, with_length(message))

    def receive(self, timeout=120):
        with contextlib.suppress(queue.Empty):
            if isinstance(heard := self._heard.get(timeout=timeout), ConnectionLost):
                self._heard.put(heard)
                raise heard
            return heard
        return None

    def outcome(self, job):
        """The reply that ends a job."""
        self.send(encode_job(job))
        while "losses" in (reply := decode_job_reply(self.receive())):
            pass
        return reply

    def on_output(self, data):
        self._reader.feed(data)
        while (message := self._reader.take()) is not None:
            self._heard.put(message)

    def on_drained(self):
        pass

    def on_lost(self, reason):
        self._heard.put(ConnectionLost(reason))
