"""What `serve` and `run` do with a GPU that is unusable, full, or one of several, on a mock of its driver."""

import json
import os
import subprocess
import sys

import pytest

from support.clusters import RayCluster
from support.jobs import RANDOM_NUMBER
from support.second_device.card import Card
from support.server import TORCHYARD, Server, wait_until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has CUDA")

REASON = "The NVIDIA driver on your system is too old (found version 12040). Update NVIDIA's driver"
BACKEND = "import torch; print(torch.yard.backend())"
SPLIT = """
import copy, json, torch
torch.manual_seed(0)
model, x, y = torch.nn.Linear(4, 3).cuda(), torch.randn(8, 4).cuda(), torch.randint(3, (8,)).cuda()
def trainer(model):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    def step(x, y):
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(model(x), y)
        loss.backward()
        optimizer.step()
        return loss
    return step
alone = trainer(copy.deepcopy(model))
expected = [alone(x, y).item() for _ in range(5)][-1]
prepared = torch.compile(trainer(model)).prepare(x, y, replicas=2)
print(json.dumps([prepared.run(5).item(), expected, prepared.stats["group"], prepared.stats["group_reason"]]))
"""


def torchyard(card, *arguments):
    command = [*TORCHYARD, *map(str, arguments)]
    return subprocess.run(command, env=os.environ | card.environment, capture_output=True, text=True)


def run(card, source, *flags):
    (card.folder / "main.py").write_text(source)
    return torchyard(card, "run", card.folder / "main.py", *flags)


@pytest.fixture
def old(tmp_path):
    return Card.fitted(tmp_path, fault="old driver")


@pytest.mark.long
def test_auto_serves_on_the_cpu_and_tells_the_owner_and_clients_why(old):
    with Server("--device", "auto", **old.environment) as server:
        assert f"Warning: The GPU cannot be used, so runs compute on the CPU. {REASON}" in server.output
        assert "CONFINE" not in server.output
        done = run(old, BACKEND, "--server", server.link)
    assert done.stdout.endswith("on CPU\n") and REASON in done.stderr


@pytest.mark.long
def test_asking_for_cuda_stops_the_server_with_the_reason(old):
    done = torchyard(old, "serve", "--port", "0", "--no-open", "--device", "cuda")
    assert done.returncode == 1
    assert f"torchyard: CUDA is not available. {REASON}" in done.stderr


@pytest.mark.long
@pytest.mark.parametrize(("device", "status"), [("auto", 0), ("cuda", 1)])
def test_a_script_with_its_own_engine_hears_the_same(old, device, status):
    done = run(old, BACKEND, "--device", device)
    assert (done.returncode, done.stdout.endswith("on CPU\n")) == (status, status == 0)
    assert REASON in done.stderr


@pytest.mark.long
def test_a_ray_node_falls_back_or_fails_with_its_name(old):
    with RayCluster() as cluster:
        cluster.add_node(gpus=1, **old.environment)
        flags = ("--ray", cluster.address, "--device")
        with Server(*flags, "auto") as server:
            assert server.health["backend"].endswith("on CPU") and REASON in server.health["fallback"]
        done = torchyard(old, "serve", "--port", "0", "--no-open", *flags, "cuda")
    assert done.returncode == 1
    assert "Ray node" in done.stderr and f"CUDA is not available. {REASON}" in done.stderr


@pytest.mark.long
@pytest.mark.parametrize("on_ray", [False, True])
def test_runs_and_jobs_wait_for_a_full_gpu(tmp_path, request, on_ray):
    card, flags = Card.fitted(tmp_path), []
    if on_ray:
        cluster = RayCluster()
        request.addfinalizer(cluster.__exit__)
        cluster.add_node(gpus=1, **card.environment)
        flags = ["--ray", cluster.address]
    with Server(*flags, **card.environment) as server:

        def ask(digit):
            body = {"id": digit * 32, "build": server.health["build"], "queue": True}
            return server.http.post("/api/v1/runs", json=body)

        def state():
            return server.http.get(f"/api/v1/jobs/{job['id']}").json()["state"]

        wait_until(lambda: len(card.holders()) == 2)
        card.set(others=2**50)
        assert [ask(digit).status_code for digit in "12"] == [201, 201]  # the spares
        job = server.http.post("/api/v1/submit", json=RANDOM_NUMBER).json()
        answer = ask("3")
        assert answer.status_code == 202 and "The GPU has no room" in answer.json()["detail"]
        assert state() == "queued"
        card.set(others=0)
        wait_until(lambda: ask("3").status_code == 201)
        wait_until(lambda: state() not in ("queued", "running"))
        assert "result" in server.http.get(f"/api/v1/jobs/{job['id']}").json()
        assert "Traceback" not in server.output


@pytest.mark.long
def test_replicas_train_with_nccl_or_else_with_gloo_and_lose_shared_memory_once_joined(tmp_path):
    card = Card.fitted(tmp_path, gpus=2)
    with Server(**card.environment) as server:
        for fault, backend in ((None, "nccl"), ("NCCL fails", "gloo")):
            card.set(fault=fault)
            done = run(card, SPLIT, "--server", server.link)
            assert done.returncode == 0, done.stderr
            loss, expected, group, reason = json.loads(done.stdout)
            assert (loss, group) == (pytest.approx(expected, rel=1e-5), backend)
            assert "NCCL error: unhandled cuda error" in reason if fault else reason is None
        if server.health["confined"]:
            card.set(fault="NCCL pries")
            assert "Permission denied: '/dev/shm/nccl-" in run(card, SPLIT, "--server", server.link).stderr


@pytest.mark.long
def test_a_bad_label_on_a_replica_is_an_index_error_and_changes_no_weight(tmp_path, second_server):
    mistake = """
before = model.weight.clone()
y[6] = 17
try:
    prepared.step().item()
except IndexError as error:
    print(str(error).splitlines()[0], torch.equal(before, model.weight))
"""
    done = run(Card(tmp_path), SPLIT + mistake, "--server", second_server.link)
    assert done.stdout.splitlines()[1:] == ["Target 17 is out of bounds. True"], done.stderr
