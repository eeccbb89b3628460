"""The server's end of an actor, against an actor that says what it is told to."""

import asyncio

import pytest

from torchyard.engine.system.limits import NO_LIMITS, Usage
from torchyard.pool.base import Capacity, EngineUnavailable
from torchyard.pool.cluster.link import NODE_LOST, ActorFailed, Link
from torchyard.pool.cluster.messages import Acquire, Data, Greeting, Kill, Lost, UsageReport


class Scripted:
    def __init__(self):
        self.to_say, self.told, self.killed = asyncio.Queue(), asyncio.Queue(), False
        self.link = Link("A node", self, Greeting("", [], Capacity(1, 1), True), 60)

    async def call(self, method, *arguments):
        if method == "hear":
            if isinstance(batch := await self.to_say.get(), Exception):
                raise batch
            return batch
        for message in arguments[0]:
            self.told.put_nowait(message)

    def kill(self):
        self.killed = True

    async def engine(self):
        acquiring = asyncio.create_task(self.link.acquire(NO_LIMITS))
        self.to_say.put_nowait([UsageReport((await self.told.get()).engine, Usage())])
        engine, listener = await acquiring, Listener()
        engine.attach(listener)
        return engine, listener.heard


class Listener:
    def __init__(self):
        self.heard = asyncio.Queue()

    def on_output(self, data):
        self.heard.put_nowait(data.decode())

    def on_lost(self, reason):
        self.heard.put_nowait(reason)


def run(scenario):
    asyncio.run(asyncio.wait_for(scenario(), 30))


def test_a_loss_is_told_after_the_last_output_and_never_after_a_kill():
    async def scenario():
        actor = Scripted()
        (paused, late), (killed, nothing), (_, prompt) = [await actor.engine() for _ in range(3)]
        paused.pause_output()
        killed.kill()
        actor.to_say.put_nowait([Data(0, b"last"), Lost(0, "crashed"), Lost(1, "crashed"), Data(2, b"mark")])
        assert await prompt.get() == "mark"
        assert late.empty() and nothing.empty()
        paused.resume_output()
        assert [await late.get(), await late.get()] == ["last", "crashed"]
        assert list(actor.link.engines) == [2]

    run(scenario)


def test_nonsense_ends_one_engine_and_a_failed_actor_ends_them_all():
    async def scenario():
        actor = Scripted()
        (_, garbled), (_, sound) = [await actor.engine() for _ in range(2)]
        actor.to_say.put_nowait([Data(0, b"\xff"), Data(1, b"fine")])
        assert "could not read" in await garbled.get()
        assert (await sound.get(), await actor.told.get()) == ("fine", Kill(0))

        waiting = asyncio.create_task(actor.link.acquire(NO_LIMITS))
        await actor.told.get()
        actor.to_say.put_nowait(ActorFailed("gone"))
        assert await sound.get() == NODE_LOST
        with pytest.raises(EngineUnavailable, match=NODE_LOST):
            await waiting
        assert actor.killed and not actor.link.alive

    run(scenario)


def test_an_engine_that_nobody_waits_for_any_more_is_killed():
    async def scenario():
        actor = Scripted()
        waiting = asyncio.create_task(actor.link.acquire(NO_LIMITS))
        assert await actor.told.get() == Acquire(0, NO_LIMITS)
        waiting.cancel()
        assert await actor.told.get() == Kill(0)
        assert actor.link.engines == {}

    run(scenario)
