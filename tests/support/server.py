"""A real `torchyard serve` process on a free loopback port."""

import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TORCHYARD = (sys.executable, "-P", "-m", "torchyard")


def checkout_environment(**variables):
    """An environment in which `TORCHYARD` runs this checkout, installed or not."""
    return {**os.environ, "PYTHONPATH": str(ROOT / "server"), **variables}


def wait_until(condition, seconds=60):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s: {condition}"
        time.sleep(0.02)
    return value


def processes():
    """The parent of each living process."""
    table = subprocess.run(["ps", "-A", "-o", "pid=,ppid=,stat="], capture_output=True, text=True, check=True)
    rows = (line.split() for line in table.stdout.splitlines())
    return {int(pid): int(parent) for pid, parent, state in rows if not state.startswith("Z")}


def children(*parents):
    return sorted(pid for pid, parent in processes().items() if parent in parents)


class Server:
    """Started when made; a context manager. `variables` are added to its environment.

    It has `link`, `url`, `port`, `token`, `process`, and `http`, a client that sends the token.
    """

    def __init__(self, *flags, port=0, command=TORCHYARD, environment=None, cwd=None, **variables):
        import httpx  # here, since the GPU tests use this module's helpers without it

        self._log = tempfile.NamedTemporaryFile("a", prefix="torchyard-log-")  # noqa: SIM115
        self.process = subprocess.Popen(
            [*command, "serve", "--port", str(port), *flags],
            env=environment
            or checkout_environment(**{"TORCHYARD_DEVICE": "cpu", "TORCHYARD_NO_OPEN": "1", **variables}),
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            stdout=self._log,
            stderr=self._log,
        )
        self.http = httpx.Client(trust_env=False, timeout=120)
        try:
            self.link, self.url, port, self.token = wait_until(self._find_link, 180).group(0, 1, 2, 3)
            self.port = int(port)
            self.http.base_url = self.url
            self.http.headers["Authorization"] = f"Bearer {self.token}"
            self.health = self.http.get("/api/v1/health").json()
        except BaseException:
            self.close()
            raise

    @property
    def output(self):
        """All that the server has printed or logged."""
        return Path(self._log.name).read_text()

    def parent_pid(self):
        """The process that engines are forked from."""
        (pid,) = children(self.process.pid)
        return pid

    def engine_pids(self):
        """Every engine, spare ones too."""
        return children(*children(self.process.pid))

    def stop(self, how=signal.SIGTERM):
        """Signal the server, and return its exit status."""
        self.process.send_signal(how)
        return self.process.wait(60)

    def close(self):
        self.http.close()
        try:
            self.stop()
        finally:
            self.process.kill()
            self._log.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def _find_link(self):
        assert self.process.poll() is None, f"The server exited:\n{self.output}"
        return re.search(r"^(http://\S+:(\d+))/#token=(\S+)(?=\n)", self.output, re.MULTILINE)
