"""Real engines behind a real server: how they start, and every way in which they end."""

import contextlib
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from support.jobs import ENDLESS_OPERATION, RANDOM_NUMBER, filling, job, op
from support.links import SERVER_GONE, TRANSPORTS, Run, finish_job, start_job
from support.load import cutter
from support.scripts import native
from support.server import TORCHYARD, Server, checkout_environment, processes, wait_until
from torchyard.wire.connection import ConnectionLost

both_transports = pytest.mark.parametrize("transport", TRANSPORTS)
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


@pytest.fixture(scope="module")
def small():
    """A server with tight limits, which these tests may harm."""
    limits = {"TORCHYARD_MAX_RUNS": "2", "TORCHYARD_ENGINE_MEMORY_MIB": "600", "TORCHYARD_JOB_SECONDS": "1"}
    with Server(**limits) as running:
        yield running


def compute(server, body=RANDOM_NUMBER):
    with Run(server) as run:
        return finish_job(run.join("socket"), body)["result"]["outputs"]["out"]


def occupy(server, link):
    """Put a run's engine into an operation that would take many minutes, and give its pid."""

    def ticks(pid):
        return int(Path(f"/proc/{pid}/stat").read_text().split()[13])

    start_job(link, ENDLESS_OPERATION)
    return wait_until(lambda: next((pid for pid in server.engine_pids() if ticks(pid) > 30), None))


def wait_for_end(*pids):
    wait_until(lambda: not processes().keys() & pids, 20)


def test_each_engine_draws_its_own_random_numbers(server):
    assert len({compute(server) for _ in range(4)}) == 4


def test_an_engine_sums_on_as_many_threads_as_native_pytorch(server):
    # The last bits of a long sum depend on how it is divided among threads.
    body = job(op("torch.randn", [4_000_000], out="many"), op("torch.sum", {"ref": "many"})) | {"seed": 0}
    native = torch.randn(4_000_000, generator=torch.Generator().manual_seed(0)).sum().item()
    assert compute(server, body) == native


@linux_only
def test_the_server_itself_never_loads_pytorch(server):
    server.http.post("/api/v1/submit?wait=60", json=RANDOM_NUMBER).raise_for_status()
    assert "libtorch" not in Path(f"/proc/{server.process.pid}/maps").read_text()
    assert "libtorch" in Path(f"/proc/{server.parent_pid()}/maps").read_text()


@linux_only
@both_transports
def test_stop_kills_an_engine_in_mid_operation_and_the_next_run_works(small, transport):
    with Run(small) as run:
        engine = occupy(small, run.join(transport))
        run.stop()
        wait_for_end(engine)
    assert 0 <= compute(small) < 1


@linux_only
def test_closing_the_socket_kills_an_engine_in_mid_operation(small):
    with Run(small) as run:
        engine = occupy(small, run.join("socket"))
        run.carrier.close()
        wait_for_end(engine)


@linux_only
@pytest.mark.parametrize(
    ("transport", "how", "explanation"),
    [("socket", signal.SIGKILL, r"killed \(SIGKILL\).*memory"), ("http", signal.SIGSEGV, "ended by SIGSEGV")],
)
def test_a_killed_engine_is_explained_and_takes_only_its_own_run_down(small, transport, how, explanation):
    with Run(small) as run, Run(small) as neighbour:
        link = run.join(transport)
        os.kill(occupy(small, link), how)
        with pytest.raises(ConnectionLost, match=explanation):
            link.receive()
        assert "result" in finish_job(neighbour.join(transport), RANDOM_NUMBER)


@linux_only
def test_an_engine_that_passes_its_memory_limit_says_so(small):
    with Run(small) as run:
        assert (
            "600 MiB of memory for one run"
            in finish_job(run.join("socket"), filling(1200))["error"]["message"]
        )


def test_a_full_server_refuses_a_run_until_a_seat_is_free(small):
    with Run(small) as first, Run(small):
        refused = small.http.post("/api/v1/runs", json={"id": "f" * 32, "build": small.health["build"]})
        assert refused.status_code == 503
        assert "limit of 2 runs" in refused.json()["detail"]
        first.stop()
        assert 0 <= compute(small) < 1


def test_the_command_line_waits_in_the_queue_until_a_run_rests(small, tmp_path):
    assert "2 seats (TORCHYARD_MAX_RUNS)" in small.output
    script = tmp_path / "main.py"
    script.write_text(
        "import torch\ntry: torch.ones(2**38)\nexcept torch.OutOfMemoryError as error: print(error)\n"
        "print(torch.ones(3).sum().item())"
    )
    command = [*TORCHYARD, "run", script, "--server", small.link]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with (
        Run(small) as first,
        Run(small),
        subprocess.Popen(command, env=checkout_environment(), **pipes) as waiting,
    ):
        assert "You are number 1 in the queue" in waiting.stderr.readline()
        assert small.http.post(f"{first.path}/rest").status_code == 204
        output, errors = waiting.communicate(timeout=120)
        assert "limit of 600 MiB of memory for one run" in output and output.endswith("3.0\n"), errors
        with pytest.raises(ConnectionLost, match="gave its seat"):
            first.join("http").receive()


def test_a_job_is_ended_at_its_time_limit(small):
    failed = small.http.post("/api/v1/submit?wait=60", json=ENDLESS_OPERATION).json()
    assert failed["state"] == "failed"
    assert "limit of 1 seconds (TORCHYARD_JOB_SECONDS). Its losses are kept" in failed["error"]["message"]


def test_spares_that_died_while_waiting_are_passed_over(small):
    spares = wait_until(lambda: len(pids := small.engine_pids()) == 2 and pids)
    for pid in spares:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    wait_for_end(*spares)
    assert 0 <= compute(small) < 1


@linux_only
def test_the_pool_recovers_when_the_fork_parent_dies(small):
    with Run(small) as run:
        link = run.join("socket")
        occupy(small, link)
        engines = small.engine_pids()
        os.kill(small.parent_pid(), signal.SIGKILL)
        with pytest.raises(ConnectionLost, match="the process that starts engines died"):
            link.receive()
    wait_for_end(*engines)
    assert 0 <= compute(small) < 1
    assert "Traceback" not in small.output


@pytest.mark.long
@linux_only
@pytest.mark.parametrize(
    ("how", "explanation"), [(signal.SIGINT, "The server is shutting down"), (signal.SIGKILL, SERVER_GONE)]
)
def test_no_process_outlives_the_server_and_the_client_is_told(how, explanation):
    with Server(TORCHYARD_DRAIN_SECONDS="0.5") as server, Run(server) as run:
        link = run.join("socket")
        occupy(server, link)
        family = [server.parent_pid(), *server.engine_pids()]
        server.stop(how)
        wait_for_end(*family)
        with pytest.raises(ConnectionLost, match=explanation):
            link.receive()
        assert "Traceback" not in server.output


@pytest.mark.long
def test_the_command_line_waits_out_an_outage_and_goes_on_with_natives_numbers(server, tmp_path):
    source = "import sys, torch\ntorch.manual_seed(0)\nfor _ in range(2): print(torch.randn(3).tolist(), flush=True)"
    (script := tmp_path / "main.py").write_text(source + "; sys.stdin.readline()")
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with contextlib.closing(cutter.Cutter(server.port)) as proxy:
        command = [*TORCHYARD, "run", script, "--server", f"{proxy.address}/#token={server.token}"]
        with subprocess.Popen(command, env=checkout_environment(), text=True, **pipes) as client:
            first = client.stdout.readline()
            proxy.is_down = True
            proxy.cut_now()
            client.stdin.close()
            assert "The run waits" in client.stderr.readline()
            proxy.is_down = False
            assert (first + client.stdout.read()).splitlines() == native(source).lines
            assert client.stderr.read() == "torchyard: Reconnected.\n"
    assert client.returncode == 0
