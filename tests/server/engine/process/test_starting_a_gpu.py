"""Choosing the GPU, sharing its memory, and forming groups on it. This file needs only PyTorch and msgpack.

Each test has a real parent and real confined engines, on a mock of the driver or, under `-m gpu`, on the real one.
"""

import asyncio
import contextlib
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest

from support import scripts
from support.jobs import RANDOM_NUMBER, filling, job, op, ref
from support.pools import started
from support.second_device import GPUS, SECOND
from support.second_device.card import CONTEXT_BYTES, MIB, Card, write_probe
from support.server import wait_until
from torchyard.engine.process.parent import EngineOptions
from torchyard.engine.system.driver import is_fitted, version
from torchyard.engine.system.limits import NO_LIMITS
from torchyard.pool.base import EngineUnavailable, NoRoom
from torchyard.pool.local import LocalPool
from torchyard.pool.replicas import Replicas
from torchyard.runs.policy import Policy
from torchyard.runs.registry import Queued, Runs
from torchyard.wire import replicas

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has CUDA")

SEAT = CONTEXT_BYTES + 256 * MIB
OLD_DRIVER = """
int cuInit(unsigned flags) { return 0; }
int cuDriverGetVersion(int *version) { *version = 10020; return 0; }
"""


@contextlib.contextmanager
def serving(card, device="auto"):
    with contextlib.ExitStack() as stack:
        with mock.patch.dict(os.environ, card.environment if card else {}):
            driver = stack.enter_context(started(LocalPool(EngineOptions(device))))
        driver.card = card
        yield driver


@pytest.fixture(scope="module")
def on_a_mock(tmp_path_factory):
    """With room for six engines."""
    with serving(Card.fitted(tmp_path_factory.mktemp("card"), total=6 * SEAT, gpus=2)) as driver:
        yield driver


@pytest.fixture(scope="module", params=GPUS)
def shared(request):
    """`auto`, on a GPU that works."""
    if request.param == SECOND:
        yield request.getfixturevalue("on_a_mock")
    else:
        with serving(None) as driver:
            yield driver


@pytest.fixture
def mocked(on_a_mock):
    yield on_a_mock
    on_a_mock.card.set(fault=None, others=0)


@contextlib.contextmanager
def filled(driver):
    """Another program takes all the memory that is free."""
    if driver.card:
        driver.card.set(others=2**50)
        yield
        driver.card.set(others=0)
        return
    program = """if True:
        import time, torch
        held, told = [], False
        while True:
            if (free := torch.cuda.mem_get_info()[0]) > 2**27:
                held.append(torch.empty(free // 2, dtype=torch.uint8, device="cuda"))
            else:
                told = told or not print(flush=True)
                time.sleep(0.01)
    """
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as other:
        try:
            assert other.stdout.readline()
            yield
        finally:
            other.kill()


def test_auto_takes_the_gpu_and_a_confined_fork_can_start_its_driver(shared):
    findings = shared.pool.findings
    assert (findings.device, findings.fallback) == ("cuda", "")
    assert any(Path(folder, "libcuda.so.1").exists() for folder in findings.libraries)
    with shared.engine() as joined:
        assert "CPU" not in joined.outcome(RANDOM_NUMBER)["result"]["backend"]


def test_the_parent_has_asked_neither_cuda_nor_nvml(shared):
    parent = Path(f"/proc/{shared.pool._parent._process.pid}")
    assert not [link for link in (parent / "fd").iterdir() if "nvidia" in os.readlink(link)]
    # PyTorch's CUDA build loads the real library as it is imported, but does not call it.
    assert ("/libcuda.so" if shared.card else "/dev/nvidia") not in (parent / "maps").read_text()


def test_a_context_is_measured_and_counted_in_each_seat(shared):
    findings, capacity = shared.pool.findings, shared.pool.capacity
    assert findings.measured
    assert findings.free_bytes <= capacity.gpu_bytes <= findings.total_bytes
    seats = Policy().seats(capacity)[0]
    assert (seats + 2) * (findings.context_bytes + 256 * MIB) <= capacity.gpu_bytes
    if shared.card:
        assert (findings.context_bytes, seats) == (CONTEXT_BYTES, 4)


def test_an_allocator_is_not_offered_the_contexts_of_engines_and_spares(shared):
    capacity = shared.pool.capacity
    with shared.engine() as joined:

        def offered():
            message = joined.outcome(too_much)["error"]["message"]
            count, unit = re.search(r"of ([\d,.]+) ([GM])iB of GPU memory for all runs", message).groups()
            return float(count.replace(",", "")) * MIB * (1024 if unit == "G" else 1)

        too_much = job(op("torch.ones", [capacity.gpu_bytes // 4], out="big"), op("torch.sum", ref("big")))
        left = capacity.gpu_bytes - 3 * capacity.context_bytes - 2 * capacity.gpu_seat_bytes
        wait_until(lambda: abs(offered() - left) < 64 * MIB)


def test_a_run_queues_while_another_program_fills_the_gpu(shared):
    async def begin():
        runs = Runs(shared.pool)
        return runs, asyncio.create_task(runs.maintain())

    async def end():
        maintenance.cancel()
        await runs.drain(hurry=lambda: True)

    runs, maintenance = shared.wait(begin())
    try:
        with filled(shared):
            for name in "abc":  # the two spares have their contexts already
                if isinstance(answer := shared.wait(runs.start(name, queue=True)), Queued):
                    break
            assert answer == Queued(
                1, "You are number 1 in the queue. The GPU has no room for another run just now."
            )
        wait_until(lambda: not isinstance(shared.wait(runs.start(name, queue=True)), Queued))
    finally:
        shared.wait(end())


@pytest.mark.long
def test_memory_that_an_idle_engine_only_caches_is_counted_and_then_given_back(shared):
    with shared.engine() as joined:
        assert "result" in joined.outcome(filling(100) | {"steps": 1})
        wait_until(lambda: joined.engine.usage.device_bytes >= 100 * MIB)
        wait_until(lambda: joined.engine.usage.device_bytes < 100 * MIB)


def test_a_failure_of_nvml_as_memory_runs_out_still_reads_as_that(mocked):
    mocked.card.set(fault="NVML")
    with mocked.engine(), mocked.engine(), mocked.engine(device_bytes=8 * MIB) as joined:
        assert "Out of memory: this would pass" in joined.outcome(filling(16))["error"]["message"]


def test_no_more_engines_start_than_have_a_context_and_a_seat_each(mocked):
    with contextlib.ExitStack() as engines:
        for _ in range(6):
            engines.enter_context(mocked.engine())
        assert mocked.card.free() > SEAT  # which is promised to those six
        for replica in (False, True):
            with pytest.raises(NoRoom):
                engines.enter_context(mocked.engine(replica=replica))
    with mocked.engine() as joined:
        assert "result" in joined.outcome(RANDOM_NUMBER)


def hire(driver, count):
    async def ask():
        groups = Replicas(driver.pool, NO_LIMITS, claims.append)
        try:
            return await groups.answer([replicas.ACQUIRE, count])
        finally:
            groups.close()

    claims = []
    error, group = driver.wait(ask())
    assert (error, claims) == (None, [count, -count])
    return group[1:]


def test_confined_replicas_form_a_group_with_nccl(shared):
    if shared.pool.capacity.gpus < 2:
        pytest.skip("needs two GPUs")
    assert hire(shared, 2) == ("nccl", None)


def test_replicas_that_share_a_gpu_use_gloo(shared):
    assert hire(shared, shared.pool.capacity.gpus + 1) == ("gloo", "the replicas share a GPU")


@pytest.mark.parametrize(
    ("fault", "words"), [("NCCL fails", "unhandled cuda error"), ("NCCL crashes", "status 134")]
)
def test_replicas_fall_back_to_gloo_with_the_reason(mocked, fault, words):
    mocked.card.set(fault=fault)
    backend, reason = hire(mocked, 2)
    assert backend == "gloo"
    assert reason.startswith("NCCL's group did not form.") and words in reason


@pytest.mark.long
def test_a_new_parent_keeps_the_device_though_a_probe_would_now_fail(mocked):
    os.kill(mocked.pool._parent._process.pid, signal.SIGKILL)
    wait_until(lambda: not mocked.pool._parent.alive)
    environment = mock.patch.dict(os.environ, mocked.card.environment)
    with environment, filled(mocked), pytest.raises(NoRoom), mocked.engine():
        pass
    with mocked.engine() as joined:
        assert "Second device" in joined.outcome(RANDOM_NUMBER)["result"]["backend"]


def probed(folder, device, **settings):
    """In a fork that has PyTorch already, which is quicker than a parent."""
    Card.fitted(folder, **settings)
    assert scripts.in_fork(write_probe, folder, device) == 0
    return (folder / "probed").read_text()


@pytest.mark.parametrize("device", ["auto", "cuda"])
@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"fault": "old driver"}, "too old (found version 12040). Update NVIDIA's driver"),
        ({"fault": "old card"}, "on the device. This build of PyTorch has no code for this card"),
        ({"others": 16300 * MIB}, "out of memory. Other programs hold the GPU"),
        ({"others": 15900 * MIB}, "Only 84 MiB of the GPU's memory is free. Other programs"),
        ({"fault": "needs a file"}, "not in a confined process: Error 304"),
    ],
)
def test_a_gpu_that_cannot_be_used_is_explained(tmp_path, device, settings, words):
    told = probed(tmp_path, device, **settings)
    assert told.startswith("cpu: The GPU cannot be used" if device == "auto" else "CUDA is not available.")
    assert words in told
    assert ("TORCHYARD_CONFINE=0" in told) == ("confined" in words)


def test_a_gpu_with_room_for_only_one_context_is_used(tmp_path):
    assert probed(tmp_path, "auto", total=700 * MIB) == "cuda: "


@pytest.mark.gpu
def test_a_real_gpu_that_is_full_or_has_no_code_is_explained(monkeypatch):
    with serving(None) as driver, filled(driver), serving(None) as second:
        assert (
            second.pool.backend.endswith("on CPU") and "Other programs hold the GPU" in second.pool.fallback
        )
    # The driver then takes no compiled code and may compile none, which is how an unknown card looks to PyTorch.
    for name in ("CUDA_FORCE_PTX_JIT", "CUDA_DISABLE_PTX_JIT"):
        monkeypatch.setenv(name, "1")
    with pytest.raises(EngineUnavailable, match="CUDA is not available"), serving(None, "cuda"):
        pass


@pytest.mark.gpu
@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_pytorchs_own_refusal_of_an_old_driver_is_explained(tmp_path, monkeypatch):
    command = ["cc", "-shared", "-fPIC", "-x", "c", "-", "-o", tmp_path / "libcuda.so.1"]
    subprocess.run(command, input=OLD_DRIVER, text=True, check=True)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path), prepend=os.pathsep)
    with serving(None) as driver, driver.engine() as joined:
        assert "too old (found version 10020). Update NVIDIA's driver" in driver.pool.fallback
        assert joined.outcome(RANDOM_NUMBER)["result"]["backend"].endswith("on CPU")


@pytest.mark.gpu
def test_scripts_start_would_keep_the_build_of_pytorch_that_works_here(monkeypatch):
    import torch

    monkeypatch.syspath_prepend(scripts.ROOT / "scripts/lib")
    import torch_builds

    fitting, why = torch_builds.fitting()
    assert "this machine has NVIDIA's driver" in why
    build = f"cu{torch.version.cuda.replace('.', '')}"
    assert build in fitting or build not in torch_builds.BUILDS


@pytest.mark.gpu
def test_a_real_nccl_that_cannot_start_gives_way_to_gloo(monkeypatch):
    monkeypatch.setenv("NCCL_NET", "none-such")
    with serving(None) as driver:
        if driver.pool.capacity.gpus < 2:
            pytest.skip("needs two GPUs")
        backend, reason = hire(driver, 2)
    assert backend == "gloo" and reason.startswith("NCCL's group did not form.")


@pytest.mark.parametrize("device", GPUS)
def test_the_engine_of_a_gpu_test_is_confined(device):
    script = """
        import os, pathlib
        print((torch.ones(4, 3, 1, device="cuda") @ torch.ones(4, 1, 5, device="cuda")).sum().item())
        family = pathlib.Path(f"/proc/{os.getppid()}/task/{os.getppid()}/children").read_text().split()
        (engine,) = set(family) - {str(os.getpid())}
        print("Seccomp:\\t2" in pathlib.Path(f"/proc/{engine}/status").read_text())
    """
    assert scripts.yard(script, device=device).lines == ["60.0", "True"]


def test_a_card_and_its_driver_are_found_without_asking_cuda(tmp_path, monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    card, driver = tmp_path / "sys/bus/pci/devices/0000:01:00.0", tmp_path / "proc/driver/nvidia"
    for folder in (card, driver):
        folder.mkdir(parents=True)
    (card / "vendor").write_text("0x10de\n")
    assert (is_fitted(tmp_path), version(tmp_path)) == (False, "")
    (card / "class").write_text("0x030200\n")
    (driver / "version").write_text("NVRM version: NVIDIA UNIX x86_64 Kernel Module  550.54.15  Tue Mar  5\n")
    assert (is_fitted(tmp_path), version(tmp_path)) == (True, "550.54.15")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert not is_fitted(tmp_path)
