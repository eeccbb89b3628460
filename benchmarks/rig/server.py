"""A real `torchyard serve` on a free loopback port, with a data folder of its own."""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmarks.checks import BenchmarkError
from benchmarks.rig.processes import started, wait_for

TORCHYARD = (sys.executable, "-P", "-m", "torchyard")
_LINK = re.compile(r"^http://\S+:(\d+)/#token=(\S+)\n", re.MULTILINE)


@dataclass(frozen=True)
class Server:
    pid: int
    port: int
    token: str
    data_dir: Path

    def link(self, path: str, port: int | None = None) -> str:
        """`port` is that of a proxy in front of the server."""
        return f"http://127.0.0.1:{port or self.port}{path}#token={self.token}"


@contextmanager
def serve(device: str, *flags: str, data_dir: Path | None = None, **variables: str) -> Iterator[Server]:
    with tempfile.TemporaryDirectory(prefix="torchyard-benchmark-") as folder:
        log, data_dir = Path(folder, "log"), data_dir or Path(folder, "data")
        options = [
            "--port=0",
            "--host=127.0.0.1",
            "--no-open",
            f"--device={device}",
            f"--data-dir={data_dir}",
            *flags,
        ]
        with (
            log.open("w") as output,
            started(
                [*TORCHYARD, "serve", *options],
                stdout=output,
                stderr=subprocess.STDOUT,
                env=os.environ | variables,
            ) as process,
        ):

            def link() -> re.Match[str] | None:
                if process.poll() is not None:
                    raise BenchmarkError(f"The server exited:\n{log.read_text()}")
                return _LINK.search(log.read_text())

            port, token = wait_for("the server to start", link).groups()
            yield Server(process.pid, int(port), token, data_dir)


@contextmanager
def serve_with_nothing_compiled() -> Iterator[Server]:
    """It shares the rest of the cache, such as the page's files."""
    with tempfile.TemporaryDirectory(prefix="torchyard-cache-") as cache:
        for entry in Path(os.environ["TORCHYARD_CACHE_DIR"]).glob("*"):
            if entry.name != "compiled":
                Path(cache, entry.name).symlink_to(entry.absolute())
        with serve("cpu", TORCHYARD_CACHE_DIR=cache) as server:
            yield server
