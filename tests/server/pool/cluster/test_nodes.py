"""A pool on a real Ray cluster. What it has in common with every pool is in ../test_pool.py."""

import array
import re
import shutil
import signal
from contextlib import ExitStack
from pathlib import Path

import pytest

from support.clusters import RayCluster
from support.load import client, nuisances
from support.pools import started
from support.server import ROOT, wait_until
from torchyard.datasets.store import Datasets
from torchyard.engine.process.parent import EngineOptions
from torchyard.pool.base import EngineUnavailable
from torchyard.pool.cluster import pool
from torchyard.pool.cluster.link import NODE_LOST
from torchyard.wire import messages
from torchyard.wire.connection import ConnectionLost
from torchyard.wire.frames import WINDOW_BYTES

pytestmark = pytest.mark.long

Client = client.Client
MIB = 2**20


@pytest.fixture(scope="module")
def cluster():
    with RayCluster() as running:
        yield running


@pytest.fixture
def add_node(cluster):
    """The nodes leave after the test, and Ray is given the time to notice."""
    with ExitStack() as stack:

        def add(**options):
            node = cluster.add_node(**options)
            stack.callback(node.kill)
            return node

        yield add
    wait_until(lambda: cluster.living_nodes() == 1, 120)


def status(pid, field):
    return re.search(rf"^{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text(), re.MULTILINE)[1]


def test_actors_reserve_fractions_of_gpus_and_supervise_confined_engines(cluster, add_node):
    node = add_node(gpus=2)  # only in Ray's books
    with (
        pytest.raises(EngineUnavailable, match=r"Ray node .* cannot run engines\. CUDA is not available"),
        started(cluster.pool(EngineOptions("cuda"), gpus=0.5)),
    ):
        pass
    with started(cluster.pool(EngineOptions("auto", memory_bytes=4096 * MIB), gpus=1.25)) as driver:
        import ray

        assert wait_until(lambda: ray.available_resources().get("GPU") == 0.75)
        assert (driver.pool.capacity.devices, driver.pool.capacity.memory_bytes) == (2, 4096 * MIB)
        with driver.engine() as first, driver.engine() as second:
            for run in (Client(first), Client(second)):
                assert run.floats(run.make("torch.ones", [1])) == [1.0]
            assert [len(link.engines) for link in driver.pool.links] == [1, 1]
            actors = {str(pid) for pid in node.pids("ray::EngineActor")}
            parents = {pid for pid in node.engine_pids() if status(pid, "PPid") in actors}
            environments = [Path(f"/proc/{pid}/environ").read_text() for pid in parents]
            assert {re.search(r"CUDA_VISIBLE_DEVICES=(\d*)", it)[1] for it in environments} == {"0", "1"}
            assert not any("RAY_AUTH_TOKEN" in it for it in environments)
            assert not any("libtorch" in Path(f"/proc/{pid}/maps").read_text() for pid in actors)
            assert driver.pool.confinement_gaps == []
            filters = int(status(node.process.pid, "Seccomp_filters"))
            engines = set(node.engine_pids()) - parents
            assert wait_until(
                lambda: {int(status(pid, "Seccomp_filters")) for pid in engines} == {filters + 1}
            )
    assert node.engine_pids() == []
    wait_until(lambda: not node.pids("ray::EngineActor"))


def test_bytes_wait_where_they_are_when_either_end_stops_reading(cluster, add_node):
    node = add_node()
    with started(cluster.pool()) as driver, driver.engine() as reader, driver.engine() as busy:
        (actor,) = node.pids("ray::EngineActor")
        run, pieces, count = Client(reader), 100, MIB
        tensor = run.make("torch.arange", float(count))
        before = int(status(actor, "RssAnon"))
        driver.loop.call_soon_threadsafe(reader.engine.pause_output)
        for _ in range(pieces):
            reader.send(run.message([messages.READ, tensor.id, 0, 0, count]))

        nuisances.start_endless_operation(Client(busy))
        wait_until(lambda: busy.engine.usage.cpu_seconds > 0.2)
        busy.send(bytes(WINDOW_BYTES))
        wait_until(lambda: busy.engine.usage.cpu_seconds > 4)
        assert WINDOW_BYTES - MIB < busy.engine.backlog < WINDOW_BYTES + MIB
        assert sum(map(len, reader.engine._output)) <= WINDOW_BYTES
        assert int(status(actor, "RssAnon")) - before < 100 * 1024  # KiB, of the 400 MiB that were asked for
        assert reader.receive(0.01) is None

        driver.loop.call_soon_threadsafe(reader.engine.resume_output)
        expected = array.array("f", range(count)).tobytes()
        for _ in range(pieces):
            assert messages.unpack(run.receive())[2][-1][1][0] == expected
        assert wait_until(lambda: reader.engine.backlog == 0)


def test_a_node_that_falls_silent_is_given_up_and_used_again_when_it_answers(cluster, add_node, monkeypatch):
    monkeypatch.setattr(pool, "_RUN_WAIT_SECONDS", 0.1)
    node = add_node()
    with started(cluster.pool(silence_seconds=4)) as driver, driver.engine() as joined:
        old = node.engine_pids()
        node.signal(signal.SIGSTOP)
        with pytest.raises(ConnectionLost, match=NODE_LOST):
            joined.receive()
        assert driver.pool.links == []
        with pytest.raises(EngineUnavailable, match="no node that can run an engine"), driver.engine():
            pass
        node.signal(signal.SIGCONT)
        with driver.engine(job=True) as waited:
            run = Client(waited)
            assert run.floats(run.make("torch.ones", [1])) == [1.0]
        assert not set(old) & set(node.engine_pids())


def test_a_node_of_another_build_stops_the_start_and_later_is_left_out(cluster, add_node, tmp_path, caplog):
    with pytest.raises(EngineUnavailable, match="offers a CPU"), started(cluster.pool()):
        pass
    other = shutil.copytree(ROOT / "server", tmp_path / "other/server")
    with open(other / "torchyard/engine/process/executor.py", "a") as source:
        source.write("# changed\n")
    (tmp_path / "empty/torchyard").mkdir(parents=True)
    (tmp_path / "empty/torchyard/__init__.py").touch()

    add_node()
    with started(cluster.pool()) as driver:
        stale, bare = add_node(PYTHONPATH=str(other)), add_node(PYTHONPATH=str(tmp_path / "empty"))
        wait_until(lambda: re.search(rf"{stale.id[:8]} .* has another build.* left out", caplog.text))
        wait_until(lambda: re.search(rf"{bare.id[:8]} .*No module named.* left out", caplog.text))
        assert driver.pool.capacity.devices == 1
    with pytest.raises(EngineUnavailable, match=r"another build|No module named"), started(cluster.pool()):
        pass


def test_a_node_serves_data_sets_only_from_the_servers_own_folder(cluster, add_node, tmp_path, caplog):
    import numpy

    with Datasets(tmp_path).writing("squares") as draft:
        draft.add_array("values", numpy.arange(4, dtype="float32") ** 2)
    add_node()
    options = EngineOptions("cpu", datasets=str(tmp_path))
    with started(cluster.pool(options)) as driver, driver.engine() as joined:
        run = Client(joined)
        assert run.floats(run.make("dataset_array", "squares", "values"), 4) == [0, 1, 4, 9]

    unshared = cluster.pool(options)
    (tmp_path / ".mark").write_text("as another server's folder would have")
    with started(unshared) as driver, driver.engine() as joined:
        with pytest.raises(client.Refused, match="no data set 'squares'"):
            Client(joined).make("dataset_array", "squares", "values")
        assert f"Mount {tmp_path} there" in caplog.text
