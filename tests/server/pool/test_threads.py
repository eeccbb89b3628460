"""A run's threads, and so its numbers, do not depend on who else is there."""

import os
import subprocess
import sys
from contextlib import ExitStack

import pytest

from support.load import client, keep_busy, models
from support.pools import KINDS, driving
from support.server import checkout_environment, wait_until
from torchyard.engine.process.scheduler import CROWD

THREE_THREADS = {"OMP_NUM_THREADS": "3", "MKL_NUM_THREADS": "3", "MKL_DYNAMIC": "FALSE"}
NATIVE_SUMS = """
import torch
for threads in (3, 2, 1):
    if threads < 3: torch.set_num_threads(threads)
    torch.manual_seed(0)
    print([torch.randn(1_000_003).sum().item() for _ in range(4)])
"""
SPINNING = """
import time, torch
from torchyard.engine.system.heartbeat import Orders, give_orders, heartbeat

def spent_in_a_pause():
    torch.ones(1_000_000).sum()
    time.sleep(0.05)
    before = time.process_time()
    time.sleep(0.3)
    return time.process_time() - before

torch.set_num_threads(2)
for crowded, has_frames in ((0, 0), (1, 0), (0, 0), (0, 1), (0, 0)):
    give_orders(heartbeat.page, Orders(crowded=crowded))
    heartbeat.note_frames(has_frames)
    heartbeat.answer()
    time.sleep(0.1)
    print(spent_in_a_pause() > 0.01)
"""


def printed(source, **variables):
    environment = checkout_environment(**variables)
    return subprocess.check_output([sys.executable, "-c", source], env=environment, text=True).splitlines()


def long_sums(run):
    """Their last bits depend on how they are divided among threads."""
    run.call("manual_seed", 0)
    return str([run.floats(run.make("torch.sum", run.make("torch.randn", [1_000_003])))[0] for _ in range(4)])


def prepared_losses(run):
    trainer = models.Trainer(run, models.MODELS["cnn"], 0)
    trainer.train(8)
    return trainer.losses


@pytest.mark.parametrize("kind", KINDS)
def test_a_seeded_run_gives_natives_numbers_alone_and_in_a_crowd(kind):
    native = printed(NATIVE_SUMS, **THREE_THREADS)
    assert len(set(native)) == 3
    with driving(kind, **THREE_THREADS) as driver, ExitStack() as stack:

        def new_run(**limits):
            return client.Client(stack.enter_context(driver.engine(**limits)))

        plain, choosing, capped = new_run(), new_run(), new_run(threads=1)
        choosing.call("configure", "threads", 2)
        assert [long_sums(run) for run in (plain, choosing, capped)] == native
        alone = prepared_losses(plain)

        crowd = [stack.enter_context(driver.engine()) for _ in range(max(CROWD, driver.pool.capacity.cores))]
        for joined in crowd:
            keep_busy(joined)
        wait_until(lambda: all(joined.engine.usage.working_seconds > 0.5 for joined in crowd))
        assert [long_sums(run) for run in (plain, choosing, capped)] == native
        assert prepared_losses(plain) == alone
        assert long_sums(new_run()) == long_sums(new_run(job=True)) == native[0]


@pytest.mark.skipif(sys.platform != "linux" or os.cpu_count() < 2, reason="needs GNU OpenMP and two cores")
def test_threads_stop_spinning_in_a_crowd_and_while_the_page_draws_frames():
    assert printed(SPINNING, OMP_WAIT_POLICY="ACTIVE") == ["True", "False", "True", "False", "True"]
