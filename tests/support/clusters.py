"""A real Ray cluster of our own. It listens on loopback only, wants a token, and reaches no other address."""

import contextlib
import os
import secrets
import signal
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import pytest

from support.server import checkout_environment, processes, wait_until
from torchyard.engine.process.parent import EngineOptions
from torchyard.pool.cluster.nodes import Cluster
from torchyard.pool.cluster.pool import RayPool

VARIABLES = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on Linux too: take 127.0.0.1, and do not look for a route out
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": secrets.token_hex(16),
    "RAY_health_check_period_ms": "500",
    "RAY_enable_worker_prestart": "0",
    "RAY_prestart_worker_first_driver": "0",
}
"""For the nodes, and for whatever joins them."""


def descendants(pid):
    table, found = processes(), [pid]
    for parent in found:
        found += [child for child, its_parent in table.items() if its_parent == parent]
    return found[1:]


class Node:
    def __init__(self, folder, head, cpus, gpus, variables):
        script = Path(__file__).with_name("ray_node.py")
        self.process = subprocess.Popen(
            [sys.executable, "-P", script, folder, str(cpus), str(gpus), *filter(None, [head])],
            env=checkout_environment(**variables),
            cwd=folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def wait_until_ready(self):
        ready = next((line for line in self.process.stdout if line.startswith("ready ")), None)
        assert ready, "The Ray node did not start."
        _, self.address, self.id = ready.split()

    def pids(self, command=""):
        """Of its processes whose command line has this in it."""
        found = []
        for pid in descendants(self.process.pid):
            with contextlib.suppress(OSError):
                found += [pid] * (command.encode() in Path(f"/proc/{pid}/cmdline").read_bytes())
        return found

    def engine_pids(self):
        """With the processes that they are forked from."""
        return self.pids("torchyard.engine.process.parent")

    def signal(self, how):
        """To all of its processes at once, as befalls a machine."""
        pids = [self.process.pid, *self.pids()] if self.process.poll() is None else []
        for each in (signal.SIGSTOP, how):  # none may see another end, and say so
            for pid in pids:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, each)
        return pids

    def kill(self):
        pids = self.signal(signal.SIGKILL)
        with self.process:
            wait_until(lambda: not processes().keys() & pids)


class RayCluster:
    """A context manager. By default the head offers no CPU, so that every engine is on another node."""

    def __init__(self, head_cpus=0):
        if find_spec("ray") is None or sys.platform != "linux":
            pytest.skip("needs Linux, and Ray, which `scripts/test --long` installs")
        self._cleanup = contextlib.ExitStack()
        patch = self._cleanup.enter_context(pytest.MonkeyPatch.context())
        for name, value in VARIABLES.items():
            patch.setenv(name, value)
        # pytest's folders have paths that are too long for Ray's sockets.
        self._folder = self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="ray-"))
        self.address, self.nodes = None, []
        try:
            self.head = self.add_node(cpus=head_cpus)
        except BaseException:
            self._cleanup.close()
            raise
        self.address = self.head.address

    def add_node(self, cpus=1, gpus=0, **variables):
        node = Node(self._folder, self.address, cpus, gpus, variables)
        self._cleanup.callback(node.kill)
        node.wait_until_ready()
        self.nodes.append(node)
        return node

    def living_nodes(self):
        """How many Ray believes to be alive."""
        from ray._raylet import GcsClient

        return sum(node.state == node.ALIVE for node in GcsClient(self.address).get_all_node_info().values())

    def pool(self, options=None, **settings):
        return RayPool(Cluster(self.address), options or EngineOptions("cpu"), **settings)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._cleanup.close()


@contextlib.contextmanager
def ray_pool(device, **variables):
    with RayCluster() as cluster:
        cluster.add_node(gpus=int(device == "cuda"), **variables)
        yield cluster.pool(EngineOptions(device))
