"""What every pool promises: limits, a meter and fair shares, seen only through its interface."""

import sys
from contextlib import ExitStack

import pytest

from support.load import client, keep_busy, nuisances
from support.pools import KINDS, driving
from support.server import wait_until
from torchyard.engine.system.limits import Offer
from torchyard.wire.connection import ConnectionLost

Client, Refused = client.Client, client.Refused
MIB = 2**20

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="only Linux meters an engine")


@pytest.fixture(scope="module", params=KINDS)
def driver(request):
    with driving(request.param) as started:
        yield started


def fill(run, mebibytes):
    return run.make("torch.ones", [mebibytes * MIB // 4])


@linux_only
def test_too_much_memory_is_an_error_that_names_its_limit_and_the_run_goes_on(driver):
    with driver.engine(memory_bytes=200 * MIB) as joined:
        run = Client(joined)
        kept = fill(run, 100)
        for mebibytes in (2**20, 2000):
            with pytest.raises(Refused, match=r"OutOfMemoryError.*200 MiB .*TORCHYARD_ENGINE_MEMORY_MIB"):
                fill(run, mebibytes)
        assert run.floats(kept) == [1.0]
        assert wait_until(lambda: 95 * MIB < joined.engine.usage.memory_bytes < 150 * MIB)


@linux_only
def test_a_persons_runs_share_one_limit_on_memory(driver):
    limits = {"person_memory_bytes": 400 * MIB}
    with driver.engine(person="ada", **limits) as first, driver.engine(person="bo", **limits) as other:
        fill(Client(first), 380)
        wait_until(lambda: first.engine.usage.memory_bytes > 370 * MIB)
        with (
            driver.engine(person="ada", **limits) as second,
            pytest.raises((Refused, ConnectionLost)) as error,
        ):
            fill(run := Client(second), 380)
            run.receive(10)  # on many cores the room left for threads lets it by, and then it is ended
        assert "400 MiB of memory for one person's runs" in str(error.value)
        fill(Client(other), 380)


@linux_only
def test_an_unused_run_keeps_its_memory_until_another_takes_it(driver):
    limits = {"person": "cy", "person_memory_bytes": 400 * MIB}
    with driver.engine(**limits) as unused:
        kept = fill(old := Client(unused), 300)
        wait_until(lambda: unused.engine.usage.memory_bytes > 290 * MIB)
        driver.loop.call_soon_threadsafe(unused.engine.offer, Offer(20, to_others=False))
        with driver.engine(**limits) as second:
            fill(run := Client(second), 20)
            wait_until(lambda: second.engine.usage.memory_bytes > 15 * MIB)
            assert old.floats(kept) == [1.0]
            large = fill(run, 300)
            with pytest.raises(ConnectionLost, match="gave its memory"):
                unused.receive()
            assert run.floats(large) == [1.0]


def test_one_long_operation_ends_a_run_but_many_short_ones_do_not(driver):
    with driver.engine(operation_seconds=0.3) as endless, driver.engine(operation_seconds=0.3) as stepping:
        keep_busy(stepping)
        nuisances.start_endless_operation(Client(endless))
        with pytest.raises(ConnectionLost, match=r"0.3 seconds \(TORCHYARD_OPERATION_SECONDS\)"):
            endless.receive()
        wait_until(
            lambda: min(stepping.engine.usage.working_seconds, stepping.engine.usage.cpu_seconds or 1) > 0.8
        )
        assert stepping.receive(0.01) is None


def test_a_message_over_the_limit_ends_the_run(driver):
    with driver.engine(message_bytes=MIB, prefix="TORCHYARD_PUBLIC_") as joined:
        joined.send(bytes(MIB + 1))
        with pytest.raises(ConnectionLost, match=r"1 MiB \(TORCHYARD_PUBLIC_MESSAGE_MIB\)"):
            joined.receive()


@linux_only
@pytest.mark.long
def test_many_runs_get_a_person_no_more_compute(driver):
    cores = driver.pool.capacity.cores
    with ExitStack() as stack:
        people = {
            person: [stack.enter_context(driver.engine(person=person, threads=1)) for _ in range(count)]
            for person, count in (("modest", cores), ("greedy", 4 * cores))
        }
        for joined in (*people["modest"], *people["greedy"]):
            keep_busy(joined)

        def spent(person):
            return sum(joined.engine.usage.cpu_seconds for joined in people[person])

        wait_until(lambda: spent("modest") > 0.5 * cores)
        before = {person: spent(person) for person in people}
        wait_until(lambda: spent("modest") - before["modest"] > 1.5 * cores, 120)
        ratio = (spent("greedy") - before["greedy"]) / (spent("modest") - before["modest"])
        assert 0.6 < ratio < 1.5  # the kernel alone would give 4


def test_uninitialised_memory_holds_nothing_of_another_run(driver):
    sizes = [100, 100_000, 4_000_000]
    with driver.engine() as joined:
        run = Client(joined)
        run.free(*(run.make("torch.full", [size], 1234.5) for size in sizes))
    with driver.engine() as joined:
        run = Client(joined)
        for size in sizes:
            grown = run.make("torch.zeros", [0])
            run.call("Tensor.resize_", grown, [size])
            for tensor in (run.make("torch.empty", [size]), grown):
                assert run.floats(run.make("torch.max", run.make("torch.abs", tensor))) == [0]
