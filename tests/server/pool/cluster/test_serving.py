"""`torchyard serve --ray` on a real cluster of two nodes, each of which runs engines."""

import signal
import sqlite3
import subprocess
from contextlib import closing

import pytest
import torch

from support.clusters import RayCluster
from support.jobs import ENDLESS_OPERATION, RANDOM_NUMBER, noisy_training
from support.links import Run, finish_job, start_job
from support.server import TORCHYARD, Server, checkout_environment, wait_until
from torchyard.pool.cluster.link import NODE_LOST
from torchyard.wire.connection import ConnectionLost

pytestmark = pytest.mark.long

STEPS = 12_000
TRAINING = noisy_training(STEPS, {"kind": "SGD", "lr": 0.01, "momentum": 0.9})


@pytest.fixture(scope="module")
def cluster():
    with RayCluster(head_cpus=1) as running:
        yield running


def native_losses():
    generator = torch.Generator().manual_seed(TRAINING["seed"])
    target, w, mean = (torch.tensor(TRAINING["tensors"][name]).float() for name in ("target", "w", "mean"))
    optimizer = torch.optim.SGD([w.requires_grad_()], lr=0.01, momentum=0.9)
    for _ in range(STEPS):
        x = torch.randn(8, 3, generator=generator)
        mean.lerp_(x.mean(0), 0.1)
        loss = torch.nn.functional.mse_loss((x - mean) @ w.T, x @ target.T)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        yield loss.item()


def ending_of(link):
    try:
        finish_job(link, RANDOM_NUMBER)
    except ConnectionLost as error:
        return str(error)
    return None


def test_a_lost_nodes_runs_are_told_and_its_jobs_resume(cluster, tmp_path):
    node = cluster.add_node()
    flags = ["--ray", cluster.address, "--data-dir", str(tmp_path)]
    with Server(*flags, TORCHYARD_CHECKPOINT_SECONDS="0.1") as server, Run(server) as one, Run(server) as two:
        assert server.health["confined"]
        links = [one.join("socket"), two.join("http")]
        jobs = [server.http.post("/api/v1/submit", json=TRAINING).headers["location"] for _ in range(2)]

        def progress():
            return [server.http.get(job, params={"after": STEPS}).json() for job in jobs]

        wait_until(lambda: all(job["checkpoint_step"] for job in progress()))
        node.kill()

        assert {ending_of(link) for link in links} == {None, NODE_LOST}
        first, second = (server.http.get(job, params={"wait": 100}).json() for job in jobs)
        assert first["state"] == second["state"] == "finished"
        with closing(sqlite3.connect(tmp_path / "torchyard.sqlite")) as database:
            assert sorted(database.execute("SELECT engines_lost FROM jobs")) == [(0,), (1,)]
        assert (first["losses"], first["result"]) == (second["losses"], second["result"])
        assert first["losses"] == pytest.approx(list(native_losses()), rel=1e-3, abs=1e-6)

        fresh = cluster.add_node()
        wait_until(lambda: f"{fresh.id[:8]} at 127.0.0.1 has joined" in server.output, 120)
        assert server.stop() in (0, -signal.SIGTERM)
        assert cluster.head.engine_pids() == fresh.engine_pids() == []
        assert "Traceback" not in server.output


def test_nothing_outlives_a_killed_server(cluster, tmp_path):
    with Server("--data-dir", str(tmp_path), TORCHYARD_RAY=cluster.address) as server, Run(server) as run:
        start_job(run.join("socket"), ENDLESS_OPERATION)
        assert cluster.head.engine_pids()
        server.stop(signal.SIGKILL)
        wait_until(
            lambda: not any(node.engine_pids() or node.pids("ray::EngineActor") for node in cluster.nodes)
        )


def test_a_wrong_token_for_the_cluster_is_named(cluster):
    done = subprocess.run(
        [*TORCHYARD, "serve", "--port", "0", "--no-open", "--ray", cluster.address],
        env=checkout_environment(RAY_AUTH_TOKEN="wrong"),
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 1
    assert f"torchyard: Cannot join the Ray cluster at {cluster.address}" in done.stderr
    assert "Traceback" not in done.stderr


def test_the_server_ends_with_the_clusters_head(cluster, tmp_path):
    node = cluster.add_node()
    with Server(
        "--ray", cluster.address, "--data-dir", str(tmp_path), RAY_gcs_rpc_server_reconnect_timeout_s="3"
    ) as server:
        cluster.head.kill()
        assert server.process.wait(120) != 0
        wait_until(lambda: not node.engine_pids(), 120)
