"""Stored jobs, on real SQLite and real PostgreSQL."""

import array
import asyncio
import os
import subprocess
import sys

import pytest

from support.databases import LARGE
from torchyard.db import StoreFull
from torchyard.jobs import leases
from torchyard.jobs.problems import KeyReused
from torchyard.jobs.settings import JobSettings
from torchyard.jobs.store import Idempotency, JobStore, NotHeld, Submission

run = asyncio.run


def add_job(store, idempotency=None, tensors=b""):
    return run(
        store.add("owner", "", Submission(10, {"request": b"{}", "tensors": tensors}, "", None), idempotency)
    )[0].id


def floats(*values):
    return array.array("f", values).tobytes()


def test_a_job_goes_back_to_its_checkpoint_under_its_next_holder(connect, monkeypatch):
    first, second = JobStore(connect(), JobSettings()), JobStore(connect(), JobSettings())
    job = add_job(first)
    run(first.begin(job, 0))
    run(first.add_progress(job, 2, floats(1, 2)))
    run(first.add_checkpoint(job, LARGE, 0.5))
    for _ in range(2):
        run(first.add_progress(job, 5, floats(3, 4, 5)))
    assert run(second.read(job, losses_after=1, loss_count=3)).losses == floats(2, 3, 4)
    assert run(second.hold(set(), 9)) == (set(), [])

    monkeypatch.setattr(leases, "TERM_SECONDS", -1)
    assert run(first.hold({job}, 9)) == (set(), [])
    monkeypatch.undo()
    assert run(second.hold(set(), 9)) == (set(), [job])
    with pytest.raises(NotHeld):
        run(first.add_progress(job, 6, floats(6)))
    assert run(first.hold({job}, 9)) == ({job}, [])

    run(second.begin(job, 1))
    reading = run(second.read(job, "checkpoint", loss_count=99))
    assert (reading.job.step, reading.job.last_loss, reading.losses) == (2, floats(2), floats(1, 2))
    assert reading.blobs == {"checkpoint": LARGE}
    run(second.release())
    assert run(first.hold(set(), 9)) == (set(), [job])
    run(second.stop(job))
    with pytest.raises(NotHeld):
        run(first.finish(job, b"", b"{}"))


def test_a_key_gives_one_job_and_is_free_again_once_that_has_expired(connect):
    store = JobStore(connect(), JobSettings(job_kept_seconds=-1))
    key = Idempotency("key", "request")
    job = add_job(store, key)
    assert add_job(store, key) == job == run(store.repeated("owner", key)).id
    assert run(store.repeated("another", key)) is None
    with pytest.raises(KeyReused, match=job):
        add_job(store, key._replace(fingerprint="another request"))
    run(store.stop(job))
    assert add_job(store, key) != job


def test_a_full_store_refuses_a_job_and_drops_none(connect):
    store, ended = JobStore(connect(), JobSettings(store_bytes=500_000)), []
    with pytest.raises(StoreFull):
        for _ in range(9):
            ended.append(add_job(store, tensors=bytes(100_000)))
            run(store.stop(ended[-1]))
    assert len(ended) == 4 and [job.id for job in run(store.newest("owner", 9))] == ended[::-1]


def test_if_the_owner_says_so_the_oldest_ended_jobs_give_way_and_unfinished_ones_never(connect):
    store = JobStore(connect(), JobSettings(jobs_kept=2))
    unfinished, ended = add_job(store), []
    for _ in range(4):
        ended.append(add_job(store, tensors=bytes(100_000)))
        run(store.stop(ended[-1]))
    assert [job.id for job in run(store.newest("owner", 9))] == [ended[3], ended[2], unfinished]


def test_one_persons_jobs_never_cost_another_their_results(connect):
    store = JobStore(connect(), JobSettings(jobs_kept=2))

    def ended(person, size):
        job, _ = run(store.add(person, "", Submission(1, {"tensors": bytes(size)}, "", None), None))
        run(store.stop(job.id))
        return job.id

    first = ended("ada", 30_000)
    flood = [ended("owner", 200_000) for _ in range(4)]
    second = ended("ada", 30_000)
    assert [job.id for job in run(store.newest("ada", 9))] == [second, first]
    assert [job.id for job in run(store.newest("owner", 9))] == [flood[3], flood[2]]


def test_a_holder_whose_process_is_gone_is_not_waited_for():
    name = leases.new_worker_name()
    with subprocess.Popen([sys.executable, "-S", "-c", ""]) as gone:
        pass
    assert not leases.is_abandoned(name, leases.new_term())
    assert leases.is_abandoned(name.replace(f" {os.getpid()} ", f" {gone.pid} "), leases.new_term())
    assert not leases.is_abandoned(f"name {gone.pid} another machine", leases.new_term())
