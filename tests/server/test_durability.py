"""What the server has acknowledged outlasts a killed server, a killed engine and a full disk."""

import base64
import contextlib
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest

from support.databases import PostgreSQL
from support.jobs import ENDLESS_STEPS, RANDOM_NUMBER, noisy_training, read_events
from support.links import Run
from support.server import TORCHYARD, Server, wait_until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")

SETTINGS = {
    "TORCHYARD_CHECKPOINT_SECONDS": "0.03",
    "TORCHYARD_SHARES_A_MINUTE": "100000",
    "TORCHYARD_JOB_ENGINES": "2",
    "TORCHYARD_MAX_RUNS": "2",
}
TRAINING = noisy_training(6000)


def submit(server, body):
    return server.http.post("/api/v1/submit", json=body).raise_for_status().headers["location"]


def outcome(server, address):
    job = server.http.get(address, params={"wait": 100}).json()
    assert job["state"] == "finished", job["error"]
    return job["losses"], job["result"], server.http.get(f"{address}/weights").content


def wait_for(server, address, field):
    return wait_until(
        lambda: (job := server.http.get(address, params={"after": 10**6}).json())[field] and job
    )


def random_files(size):
    return {"main.py": "", "data": {"base64": base64.b64encode(os.urandom(size)).decode()}}


def kill_busiest_engine(server):
    def ticks(pid):
        return int(Path(f"/proc/{pid}/stat").read_text().split()[13])

    with contextlib.suppress(OSError, ValueError):  # one may be ending already
        os.kill(max(server.engine_pids(), key=ticks), signal.SIGKILL)


def share_until_cut_off(server, acknowledged):
    with contextlib.suppress(httpx.TransportError):
        for _ in range(200):
            files = random_files(1_200_000)
            acknowledged[server.http.post("/api/v1/shares", json={"files": files}).json()["id"]] = files


@pytest.mark.parametrize("database", ["sqlite", pytest.param("postgresql", marks=pytest.mark.long)])
def test_shares_and_jobs_outlast_a_server_killed_under_load(tmp_path, database):
    flags, shares = ["--data-dir", str(tmp_path)], {}
    with contextlib.ExitStack() as stack:
        if database == "postgresql":
            flags += ["--database-url", stack.enter_context(PostgreSQL()).new_database()]
        with Server(*flags, **SETTINGS) as server, ThreadPoolExecutor(2) as threads:
            for _ in range(2):
                threads.submit(share_until_cut_off, server, shares)
            wait_until(lambda: len(shares) > 2)
            endless = submit(server, noisy_training(10**6))
            saved = wait_for(server, endless, "checkpoint_step")["checkpoint_step"]
            interrupted, queued = submit(server, TRAINING), submit(server, TRAINING)
            with server.http.stream("GET", f"{interrupted}/events") as stream:
                heard = read_events(stream.iter_lines(), until=lambda events: events.losses)
            assert wait_for(server, interrupted, "checkpoint_step")["state"] == "running"
            server.stop(signal.SIGKILL)

        with Server(*flags, **SETTINGS) as server:
            assert server.http.delete(endless).json()["step"] >= saved
            for share, files in shares.items():
                assert server.http.get(f"/api/v1/shares/{share}").json()["files"] == files
            for unheard in server.http.get("/api/v1/shares").json():
                assert len(server.http.get(f"/api/v1/shares/{unheard['id']}").json()["files"]) == 2
            expected = outcome(server, queued)
            assert outcome(server, interrupted) == expected
            rest = server.http.get(f"{interrupted}/events", headers={"Last-Event-ID": heard.id})
            assert heard.losses + read_events(rest.text.splitlines()).losses == expected[0]
            assert (tmp_path / "torchyard.sqlite").exists() == (database == "sqlite")
            assert "Traceback" not in server.output


@pytest.fixture(scope="module")
def cramped(tmp_path_factory):
    """A server whose data folder is a small file system of its own, where the system lets us make one."""
    folder = tmp_path_factory.mktemp("cramped")
    mounted = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=16m none "$0" && exec "$@"', str(folder)]
    possible = subprocess.run(["env", *mounted, "true"], capture_output=True).returncode == 0
    command = [*mounted, *TORCHYARD] if possible else TORCHYARD
    with Server("--data-dir", str(folder), command=command, **SETTINGS) as server:
        server.disk = f"/proc/{server.process.pid}/root{folder}" if possible else None
        yield server


@pytest.fixture(scope="module")
def undisturbed(cramped):
    return outcome(cramped, submit(cramped, TRAINING))


def test_a_job_waits_for_a_seat_among_the_runs(cramped):
    with Run(cramped) as first, Run(cramped):
        address = submit(cramped, RANDOM_NUMBER)
        assert cramped.http.get(address, params={"wait": 0.3}).json()["state"] == "queued"
        first.stop()
        outcome(cramped, address)


def test_a_job_goes_on_exactly_after_losing_its_engine_but_not_for_ever(cramped, undisturbed):
    address = submit(cramped, TRAINING)
    assert wait_for(cramped, address, "checkpoint_step")["state"] == "running"
    kill_busiest_engine(cramped)
    assert outcome(cramped, address) == undisturbed

    address = submit(cramped, ENDLESS_STEPS)
    wait_for(cramped, address, "step")
    error = wait_until(lambda: kill_busiest_engine(cramped) or cramped.http.get(address).json()["error"])
    assert (error["type"], "lost 2 engines" in error["message"]) == ("EngineLost", True)


def fill_disk(server):
    filler = f"{server.disk}/filler"
    with pytest.raises(OSError, match="No space"), open(filler, "wb") as file:
        file.write(bytes(16 * 2**20))
    refused = server.http.post("/api/v1/shares", json={"files": random_files(5 * 2**20)})
    assert (refused.status_code, "disk is full" in refused.json()["detail"]) == (507, True)
    return filler


def test_a_full_disk_is_named_and_loses_no_share(cramped):
    if cramped.disk is None:
        pytest.skip("needs a mount namespace")
    files = random_files(1000)
    kept = cramped.http.post("/api/v1/shares", json={"files": files}).headers["location"]
    filler = fill_disk(cramped)
    assert cramped.http.get(kept).json()["files"] == files
    os.remove(filler)
    assert cramped.http.post("/api/v1/shares", json={"files": files}).status_code == 201


@pytest.mark.long
def test_an_accepted_job_waits_for_room_on_a_full_disk(cramped, undisturbed):
    """SQLite writes on in the part of its log that it has used before, where a whole short job may fit. So
    neither job here can finish before that is used up too: one is endless, and the other has no seat yet.
    """
    if cramped.disk is None:
        pytest.skip("needs a mount namespace")
    files = random_files(20_000)
    kept = cramped.http.post("/api/v1/shares", json={"files": files}).headers["location"]
    with Run(cramped) as seat:
        running = submit(cramped, noisy_training(10**6))
        wait_for(cramped, running, "step")
        queued = submit(cramped, TRAINING)
        filler = fill_disk(cramped)
        wait_until(lambda: cramped.http.post("/api/v1/shares", json={"files": files}).status_code == 507)
        stalled = wait_for(cramped, running, "stalled")
        assert "disk is full" in stalled["stalled"]
        seat.stop()
        assert "disk is full" in wait_for(cramped, queued, "stalled")["stalled"]
    assert cramped.http.get(kept).json()["files"] == files

    os.remove(filler)
    assert outcome(cramped, queued) == undisturbed
    wait_until(lambda: wait_for(cramped, running, "step")["step"] > max(stalled["step"], TRAINING["steps"]))
    assert cramped.http.delete(running).json()["state"] == "stopped"
    assert cramped.http.get(running).json()["losses"][: TRAINING["steps"]] == undisturbed[0]
    assert cramped.http.post("/api/v1/shares", json={"files": files}).status_code == 201
    assert "Traceback" not in cramped.output
