"""Limits and faults that only a GPU has. This file needs only PyTorch and msgpack."""

import re
import sys

import pytest
import torch

from support.jobs import filling, job, op, ref
from support.pools import KINDS, driving
from support.second_device import GPUS
from torchyard.engine.process import service
from torchyard.engine.process.executor import Executor
from torchyard.wire import VERSION, messages
from torchyard.wire.connection import ConnectionLost
from torchyard.wire.messages import Definition, Mode

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has CUDA")

CONVOLUTION = job(
    op("torch.ones", [1, 1, 5, 5], out="image"),
    op("torch.ones", [1, 1, 3, 3], out="kernel"),
    op("torch.conv2d", ref("image"), ref("kernel"), out="map"),
    op("torch.matmul", ref("map"), ref("kernel"), out="product"),
    op("torch.mean", ref("product")),
)


@pytest.fixture(scope="module", params=GPUS)
def device(request):
    return request.param


@pytest.fixture(scope="module", params=KINDS)
def driver(request, device):
    with driving(request.param, device) as started:
        yield started


def asking(*calls):
    """A message that makes each call, on the tensors made by those before it."""
    commands = []
    for count, (name, *args) in enumerate(calls):
        definition = Definition(name, args, {}, count, 0, Mode(), "cuda")
        commands += [
            [messages.DEFINE, 0, definition, None, False],
            [messages.ASK, 0, [*range(count)], [], count, []],
        ]
    return messages.pack([VERSION, 0, commands])


def test_cudnn_and_cublas_work_in_a_forked_and_confined_engine(driver):
    # Some kernels lack Landlock, as gVisor does. An engine on the CPU shows what this one allows.
    if driver.pool.confinement_gaps:
        with driving("local") as on_cpu:
            assert driver.pool.confinement_gaps == on_cpu.pool.confinement_gaps
    assert not driver.pool.backend.endswith("on CPU")
    with driver.engine() as joined:
        assert joined.outcome(CONVOLUTION)["result"]["outputs"]["out"] == pytest.approx(27)


def test_calls_that_pytorch_would_compile_work_in_confinement_and_do_not_warn(driver):
    first_token = ("torch.bmm", {"handle": 0}, {"handle": 1})
    with driver.engine() as joined:
        factors = [("torch.ones", [4, 3, 1]), ("torch.ones", [4, 1, 5])]
        joined.send(asking(*factors, first_token, ("torch.lgamma", {"handle": 2}), ("synchronize",)))
        assert not re.search(rb"Error|Warning|cache", joined.receive())


def test_too_much_gpu_memory_is_an_error_that_names_its_limit(driver):
    with driver.engine(device_bytes=256 * 2**20) as joined:
        assert "256 MiB of GPU memory for one run" in joined.outcome(filling(512))["error"]["message"]
        assert "result" in joined.outcome(CONVOLUTION)


def test_an_index_out_of_range_is_an_index_error_and_its_run_lives(driver):
    with driver.engine() as joined:
        out_of_range = ("torch.index_select", {"handle": 0}, 0, {"handle": 1})
        joined.send(asking(("torch.ones", [3]), ("torch.arange", 50), out_of_range, ("synchronize",)))
        reply = joined.receive()
        assert b"IndexError" in reply and b"The index is 3" in reply
        assert joined.outcome(CONVOLUTION)["result"]["outputs"]["out"] == pytest.approx(27)


@pytest.mark.parametrize("recovers", [True, False])
def test_an_engine_gives_up_after_a_cuda_error_only_if_its_device_stays_broken(monkeypatch, recovers):
    """With a stand-in for CUDA, so that it runs everywhere."""
    inbox, replies = [messages.pack([VERSION, 0, [[messages.FORGET]]])] * 2, []

    def fail(*_):
        raise RuntimeError("CUDA error: device-side assert triggered")

    class Client:
        send = replies.append

        def receive(self):
            if not inbox:
                raise ConnectionLost
            return inbox.pop()

    for name in ("set_stream", "Stream", "memory_allocated"):
        monkeypatch.setattr(torch.cuda, name, lambda *_: None)
    monkeypatch.setattr(torch.cuda, "synchronize", int if recovers else fail)
    monkeypatch.setattr(Executor, "_forget", fail)
    if recovers:
        service.serve(Client(), "cuda")
    else:
        with pytest.raises(service.DeviceFailed):
            service.serve(Client(), "cuda")
    assert [b"device-side assert" in reply for reply in replies] == [True] * (1 + recovers)
