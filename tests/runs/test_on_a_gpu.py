"""Limits and faults that only a GPU has. This file needs only PyTorch and msgpack."""

import sys

import pytest
import torch

from support.jobs import filling, job, op, ref
from support.pools import KINDS, driving
from torchyard.engine import service
from torchyard.engine.executor import Executor
from torchyard.wire import VERSION, messages
from torchyard.wire.connection import ConnectionLost
from torchyard.wire.jobs import decode_job_reply, encode_job
from torchyard.wire.messages import Definition, Mode

CONVOLUTION = job(
    op("torch.ones", [1, 1, 5, 5], out="image"),
    op("torch.ones", [1, 1, 3, 3], out="kernel"),
    op("torch.conv2d", ref("image"), ref("kernel"), out="map"),
    op("torch.matmul", ref("map"), ref("kernel"), out="product"),
    op("torch.mean", ref("product")),
)


@pytest.fixture(scope="module", params=KINDS)
def driver(request):
    with driving(request.param, "cuda") as started:
        yield started


def outcome(joined, body):
    joined.send(encode_job(body))
    while "losses" in (reply := decode_job_reply(joined.receive())):
        pass
    return reply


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


@pytest.mark.gpu
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux confines engines")
def test_cudnn_and_cublas_work_in_a_forked_and_confined_engine(driver):
    # Some kernels lack Landlock, as gVisor does. An engine on the CPU shows what this one allows.
    with driving("local") as on_cpu:
        assert driver.pool.confinement_gaps == on_cpu.pool.confinement_gaps
    assert torch.cuda.get_device_name() in driver.pool.backend
    with driver.engine() as joined:
        assert outcome(joined, CONVOLUTION)["result"]["outputs"]["out"] == pytest.approx(27)


@pytest.mark.gpu
def test_too_much_gpu_memory_is_an_error_that_names_its_limit(driver):
    with driver.engine(device_bytes=256 * 2**20) as joined:
        assert "256 MiB of GPU memory for one run" in outcome(joined, filling(512))["error"]["message"]
        assert "result" in outcome(joined, CONVOLUTION)


@pytest.mark.gpu
def test_a_device_assert_takes_only_its_own_run_down(driver):
    with driver.engine() as joined, driver.engine() as neighbour:
        out_of_range = ("torch.index_select", {"handle": 0}, 0, {"handle": 1})
        joined.send(asking(("torch.ones", [3]), ("torch.arange", 50), out_of_range, ("synchronize",)))
        assert b"device-side assert" in joined.receive()
        with pytest.raises(ConnectionLost, match="The GPU reported an error"):
            joined.receive()
        assert "result" in outcome(neighbour, CONVOLUTION)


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
