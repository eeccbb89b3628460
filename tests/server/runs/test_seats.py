"""Who gets a seat, and who gives one up. Engines are stand-ins, and the clock is the test's."""

import asyncio
import functools
import time
from types import SimpleNamespace
from unittest import mock

import pytest

from torchyard.accounts import rates
from torchyard.engine.system.limits import UNLIMITED, Usage
from torchyard.pool import reasons
from torchyard.pool.base import Capacity, EngineUnavailable, NoRoom
from torchyard.runs import registry, run, seating, seats
from torchyard.runs.policy import Policy
from torchyard.runs.problems import RunExists, RunStopped, ServerFull, TooManyRuns
from torchyard.runs.registry import Queued, Runs
from torchyard.runs.settings import read_policy
from torchyard.settings import SettingsError
from torchyard.wire import frames
from torchyard.wire.connection import ConnectionLost
from torchyard.wire.replicas import ReplicaError

MIB, GIB = 2**20, 2**30


class Room:
    """A registry with its pool, in which ids that begin with "guest" are the public's."""

    def __init__(self, clock):
        self.capacity = Capacity(2, 16 * GIB)
        self.engines, self.limits, self.ended = [], [], []
        self.gpu_holds = UNLIMITED
        self.runs = Runs(self, read_policy())
        self.runs.on_end.append(lambda entry, reason: self.ended.append((entry.id, reason)))
        self._clock = clock

    async def acquire(self, limits):
        self.limits.append(limits)
        if sum(not engine.kill.called for engine in self.engines) >= self.gpu_holds:
            raise NoRoom(reasons.NO_ROOM)
        self.engines.append(mock.Mock(backlog=0, usage=Usage()))
        return self.engines[-1]

    async def ask(self, run_id):
        """The person is the id, less its digits."""
        return await self.runs.start(
            run_id, run_id.rstrip("0123456789").replace("guest", "visitor-"), queue=True
        )

    async def wait(self, seconds, working=()):
        self._clock.now += seconds
        for engine in working:
            engine.usage = Usage(working_seconds=self._clock.now)
        for _ in range(5):
            await asyncio.sleep(0)

    def places(self):
        return {entry.id: entry.place for entry in self.runs.listing() if entry.place}


def scenario(**variables):
    def decorate(test):
        @functools.wraps(test)
        def run_test(monkeypatch):
            clock = SimpleNamespace(now=time.monotonic())
            for module in (registry, seating, seats, rates, run):
                monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: clock.now))
            monkeypatch.setattr(registry, "_MAINTAIN_SECONDS", 0)
            for name, value in variables.items():
                monkeypatch.setenv(f"TORCHYARD_{name}", str(value))

            async def main():
                room = Room(clock)
                maintenance = asyncio.create_task(room.runs.maintain())
                await asyncio.wait_for(test(room), 30)
                assert not maintenance.done()

            asyncio.run(main())

        del run_test.__wrapped__
        return run_test

    return decorate


def use(run):
    run.accept(frames.HEADER.pack(frames.DATA, run.traffic[0], 0) + b"work")


@scenario(MAX_RUNS=2)
async def test_the_queue_puts_people_with_fewer_seats_first_and_tells_each_its_place(room):
    await room.ask("ada1"), await room.ask("ada2")
    assert await room.ask("ada3") == Queued(
        1,
        "You are number 1 in the queue. The server is at its limit of 2 runs at a time (TORCHYARD_MAX_RUNS).",
    )
    await room.ask("bo1"), await room.ask("cy1")
    assert room.places() == {"bo1": 1, "cy1": 2, "ada3": 3}
    with pytest.raises(ServerFull, match="limit of 2 runs"):
        await room.runs.start("impatient", "di")
    with pytest.raises(RunExists):
        await room.runs.start("bo1", "cy", queue=True)

    waiting = [asyncio.create_task(room.ask(run_id)) for run_id in ("bo1", "cy1")]
    await room.wait(0)
    assert not any(task.done() for task in waiting)
    room.runs.stop("ada1")
    seated, moved_up = await asyncio.gather(*waiting)
    assert (seated, moved_up.place) == (room.runs.get("bo1"), 1)


@scenario(MAX_RUNS=1, QUEUE_LENGTH=2)
async def test_the_queue_is_bounded_and_forgets_who_stops_asking(room):
    for run_id in ("ada1", "bo1", "cy1"):
        await room.ask(run_id)
    with pytest.raises(ServerFull, match="TORCHYARD_QUEUE_LENGTH"):
        await room.ask("di1")
    patient = asyncio.create_task(room.ask("cy1"))
    await room.wait(0)
    await room.wait(registry.ASK_SECONDS + 1)
    assert (await patient).place == 1
    patient = asyncio.create_task(room.ask("cy1"))
    await room.wait(0)
    assert room.runs.stop("cy1", "Not now.")
    with pytest.raises(RunStopped, match="Not now"):
        await patient


@scenario(MAX_RUNS=4)
async def test_the_longest_unused_run_gives_way_first_and_working_ones_never(room):
    working, idle, dropped, resting = [await room.ask(f"{name}1") for name in ("ada", "bo", "cy", "di")]
    working.evict_socket = idle.evict_socket = resting.evict_socket = int
    await room.wait(50, working=room.engines[::2])
    dropped.dropped_at = registry.time.monotonic()
    await room.wait(5, working=room.engines[:1])
    use(resting)
    room.runs.rest("di1")
    await room.wait(15, working=room.engines[:1])
    assert [entry.state for entry in room.runs.listing()] == ["running", "idle", "disconnected", "resting"]
    for newcomer in ("ed1", "flo1", "gus1"):
        await room.ask(newcomer)
    assert [run_id for run_id, _ in room.ended] == ["bo1", "cy1", "di1"]
    assert "since it had been idle for 70 seconds" in idle.ending
    assert "since its connection was down" in dropped.ending
    assert "since its code was no longer running" in resting.ending
    assert (await room.ask("hal1")).place == 1
    assert working.ending is None


@scenario(MAX_RUNS=1)
async def test_a_resting_run_that_is_used_again_keeps_its_seat(room):
    run = await room.ask("ada1")
    room.runs.rest("ada1")
    use(run)
    assert (await room.ask("bo1")).place == 1
    room.runs.rest("ada1")
    assert await room.ask("bo1") is room.runs.get("bo1")


@scenario()
async def test_runs_last_for_hours_while_nobody_waits(room):
    runs = [await room.ask(name) for name in ("ada1", "ada2", "guest1", "guest2")]
    for idle, asleep in (runs[:2], runs[2:]):
        idle.evict_socket, asleep.dropped_at = int, registry.time.monotonic()
    room.runs.rest("ada1")
    await room.wait(11 * 3600)
    assert room.ended == []
    await room.wait(2 * 3600)
    assert ["12 hours" in run.ending for run in runs] == [True] * 4


@scenario(MAX_RUNS=2)
async def test_an_abandoned_run_gives_way_to_its_own_person_at_once_and_to_others_after_a_grace(room):
    old, other = await room.ask("ada1"), await room.ask("bo1")
    old.dropped_at = other.dropped_at = registry.time.monotonic()
    assert (await room.ask("cy1")).place == 1
    assert isinstance(await room.ask("ada2"), run.Run)
    assert [name for name, _ in room.ended] == ["ada1"]
    waiting = asyncio.create_task(room.ask("cy1"))
    await room.wait(0)
    await room.wait(11, working=room.engines[2:])
    assert isinstance(await waiting, run.Run) and "gave its seat" in other.ending


@scenario()
async def test_at_a_persons_limit_their_silent_run_gives_way_but_not_one_that_drops_for_a_moment(room):
    silent, working = await room.ask("guest1"), await room.ask("guest2")
    silent.evict_socket = int
    await room.wait(11, working=room.engines[1:])
    assert isinstance(await room.ask("guest3"), run.Run)
    assert (await room.ask("guest4")).place == 1
    await room.wait(1, working=room.engines[1:])
    working.dropped_at = registry.time.monotonic()
    await room.wait(1, working=room.engines[1:])
    assert [name for name, _ in room.ended] == ["guest1"]


@scenario(MAX_RUNS=4)
async def test_unused_runs_give_way_to_replicas_but_only_if_that_is_enough(room):
    for name in ("owner1", "bo1", "cy1", "di1"):
        await room.ask(name)
    room.runs.rest("bo1"), room.runs.rest("cy1")
    claim = functools.partial(room.runs._claim_for_replicas, room.runs._seating.seats["owner1"])
    with pytest.raises(ReplicaError, match="no room for 3"):
        claim(3)
    assert room.ended == []
    claim(2)
    assert [name for name, _ in room.ended] == ["bo1", "cy1"]


@scenario(MAX_RUNS=1)
async def test_a_run_that_comes_back_many_runs_later_still_hears_why_it_ended(room):
    (await room.ask("ada1")).dropped_at = registry.time.monotonic()
    await room.wait(20)
    for number in range(200):
        await room.ask(f"owner{number}")
        room.runs.stop(f"owner{number}")
    assert b"its connection was down" in room.runs.get("ada1").next_frame()
    assert room.runs.get("owner0") is None


@scenario()
async def test_a_run_offers_its_memory_while_it_is_unused(room):
    run = await room.ask("ada1")
    run.evict_socket = int
    for seconds in (5, 10, 10, 60):
        await room.wait(seconds)
    use(run)
    await room.wait(1)
    offers = [call.args[0] for call in room.engines[0].offer.call_args_list]
    assert [it and (round(it.unused_seconds), it.to_others) for it in offers] == [
        (15, False),
        (85, True),
        None,
    ]


@scenario(IDLE_SECONDS=100, RESUME_SECONDS=30)
async def test_silent_and_dropped_runs_expire_but_not_one_that_computes_for_its_socket(room):
    computing, silent, dropped, deserted = [await room.ask(f"owner{n}") for n in range(4)]
    computing.evict_socket = silent.evict_socket = int
    dropped.dropped_at = registry.time.monotonic()
    busy = [room.engines[0], room.engines[3]]
    await room.wait(31, working=busy)
    assert "did not come back within 30 seconds" in dropped.ending
    assert (silent.ending, deserted.ending) == (None, None)
    await room.wait(70, working=busy)
    assert silent.ending == deserted.ending == reasons.expired(100, "TORCHYARD_")
    assert [engine.kill.called for engine in room.engines] == [False, True, True, True]


@scenario(PUBLIC_STARTS_A_MINUTE=5)
async def test_a_person_has_limits_that_spare_everyone_else(room):
    await room.ask("guest1"), await room.ask("guest2")
    assert (
        "2 runs at a time for one person (TORCHYARD_PUBLIC_PERSON_RUNS)" in (await room.ask("guest3")).detail
    )
    await room.ask("guest4")
    with pytest.raises(TooManyRuns, match="2 waiting runs"):
        await room.ask("guest5")
    assert not any([isinstance(await room.ask(f"owner{n}"), Queued) for n in range(10)])
    room.runs.stop("guest4"), await room.ask("guest6"), room.runs.stop("guest6")
    with pytest.raises(TooManyRuns, match="5 new runs a minute"):
        await room.ask("guest7")
    guest, owner = room.limits[0], room.limits[-1]
    assert (guest.memory_bytes, guest.person_memory_bytes, guest.threads) == (GIB, 2 * GIB, 1)
    assert owner.person_memory_bytes == owner.threads == UNLIMITED


@scenario(MAX_RUNS=1, PUBLIC_TURN_SECONDS=50)
async def test_the_public_keeps_a_seat_past_its_turn_only_while_nobody_waits(room):
    guest = await room.ask("guest1")
    guest.evict_socket = int
    await room.wait(60, working=room.engines)
    assert guest.ending is None
    await room.ask("ada1")
    assert "TORCHYARD_PUBLIC_TURN_SECONDS" in guest.ending


@scenario(MAX_RUNS=1)
async def test_a_job_queues_with_the_runs_and_hears_why_it_is_stopped(room):
    await room.ask("ada1")
    seat_for_job = room.runs.seat_for_job("job", "bo")
    entering = asyncio.create_task(seat_for_job.__aenter__())
    await room.wait(0)
    await room.ask("cy1")
    assert room.places() == {"job": 1, "cy1": 2}
    room.runs.stop("ada1")
    seat, listener = await entering, mock.Mock()
    await seat.acquire()
    seat.on_killed = listener.on_lost
    assert room.limits[-1].job
    room.runs.stop("job", "The owner stopped it.")
    (reason,) = listener.on_lost.call_args.args
    assert reasons.is_final(reason) and reason.endswith("The owner stopped it.")
    with pytest.raises(ConnectionLost):
        await seat.acquire()
    await seat_for_job.__aexit__(None, None, None)
    assert room.places() == {}


@scenario()
async def test_runs_queue_in_order_for_a_full_gpu_and_start_when_another_program_leaves(room):
    room.gpu_holds = 0
    assert await room.ask("ada1") == Queued(1, f"You are number 1 in the queue. {reasons.NO_ROOM}")
    assert [(await room.ask(name)).place for name in ("bo1", "cy1")] == [2, 3]
    with pytest.raises(ServerFull, match="GPU has no room"):
        await room.runs.start("di1", "di")
    await room.wait(3)
    assert room.places() == {"bo1": 2, "cy1": 3}  # while the first tries again
    assert (await room.ask("ada1")).place == 1
    assert len(room.limits) == 2
    room.gpu_holds = UNLIMITED
    await room.wait(3)
    for name in ("ada1", "bo1", "cy1", "di1"):
        assert isinstance(await room.ask(name), run.Run)
    assert room.ended == []


@scenario()
async def test_one_finished_run_gives_its_part_of_a_full_gpu_to_a_new_one(room):
    room.gpu_holds = 3
    for name in ("ada1", "bo1", "cy1"):
        await room.ask(name)
    with pytest.raises(ServerFull, match="GPU has no room"):
        await room.runs.start("di1", "di")
    room.runs.rest("bo1")
    room.runs.rest("cy1")
    assert isinstance(await room.ask("di2"), run.Run)
    assert [name for name, _ in room.ended] == ["di1", "bo1"]


@scenario()
async def test_a_job_waits_for_room_on_the_gpu(room):
    room.gpu_holds = 1
    await room.ask("ada1")
    async with room.runs.seat_for_job("job", "bo") as seat:
        starting = asyncio.create_task(room.runs.engine_for_job(seat))
        for _ in range(6):
            await room.wait(3, working=room.engines)
        assert room.places() == {"job": 1} and not starting.done()
        room.runs.stop("ada1")
        await starting
        assert [entry.state for entry in room.runs.listing()] == ["running"]


@scenario(MAX_RUNS=3)
async def test_draining_lets_working_runs_finish_for_a_while_and_admits_nobody(room):
    idle, finishing, endless, _ = [await room.ask(f"owner{n}") for n in range(4)]
    await room.wait(3, working=room.engines[1:])
    draining = asyncio.create_task(room.runs.drain())
    await room.wait(0)
    assert room.ended == [("owner3", reasons.SHUTTING_DOWN), ("owner0", reasons.SHUTTING_DOWN)]
    assert b"5 seconds to finish" in finishing.next_frame()
    with pytest.raises(EngineUnavailable, match="shutting down"):
        await room.ask("ada1")
    room.runs.stop("owner1")
    await room.wait(6, working=room.engines[2:])
    await draining
    assert (idle.ending, finishing.ending, endless.ending) == (
        reasons.SHUTTING_DOWN,
        reasons.STOPPED,
        reasons.SHUTTING_DOWN,
    )


@pytest.mark.parametrize(
    ("capacity", "count"),
    [
        (Capacity(2, 18 * GIB), 32),
        (Capacity(8, 3 * GIB), 12),
        # The table in docs/host/limits.md.
        *[
            (Capacity(16, 96 * GIB, card * GIB, context_bytes=400 * MIB, gpu_seat_bytes=seat * MIB), count)
            for seat, counts in {256: (22, 35), 128: (29, 44), 64: (33, 50)}.items()
            for card, count in zip((16, 24), counts, strict=True)
        ],
        (Capacity(16, 8 * GIB, 24 * GIB, context_bytes=400 * MIB, context_host_bytes=768 * MIB), 8),
    ],
)
def test_seats_follow_from_whatever_is_scarcest(capacity, count):
    assert Policy().seats(capacity)[0] == count


@pytest.mark.parametrize(
    ("name", "value"), [("MESSAGE_MIB", "1"), ("PUBLIC_THREADS", "0"), ("IDLE_SECONDS", "nan")]
)
def test_a_bad_limit_is_named(monkeypatch, name, value):
    monkeypatch.setenv(f"TORCHYARD_{name}", value)
    with pytest.raises(SettingsError, match=f"TORCHYARD_{name} must be"):
        read_policy()
