"""A private PostgreSQL server, which listens on a socket in its folder. The tests use it too."""

import contextlib
import importlib
import os
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, Self

from benchmarks.checks import BenchmarkError
from benchmarks.rig.processes import ROOT, wait_for


def find_programs() -> Path | None:
    sys.path.append(str(ROOT / "scripts/lib"))
    try:
        found: Path | None = importlib.import_module("postgresql").find()
    finally:
        sys.path.pop()
    return found


class PostgreSQL:
    """Started when made; a context manager. A socket's path must be short, and so must `parent`."""

    def __init__(self, programs: Path, parent: Path = Path("/tmp")) -> None:
        self._programs = programs
        self._folder = tempfile.mkdtemp(prefix="torchyard-pg-", dir=parent)
        self._how: dict[str, Any] = {"cwd": self._folder, "stdout": subprocess.DEVNULL}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            shutil.chown(self._folder, "nobody")
            self._how["user"] = "nobody"
        options = ["--username=test", "--auth=trust", "--no-sync", "--no-locale", "--encoding=UTF8"]
        subprocess.run([programs / "initdb", *options, "data"], check=True, **self._how)
        self.start()

    @property
    def has_exited(self) -> bool:
        return self._process.poll() is not None

    def start(self) -> None:
        options = ["-D", "data", "-k", self._folder, "-h", "", "-F", "--log-min-messages=panic"]
        self._process = subprocess.Popen([self._programs / "postgres", *options], **self._how)
        wait_for("PostgreSQL", lambda: self._execute("SELECT 1"))

    def stop(self) -> None:
        self._process.send_signal(signal.SIGINT)
        self._process.wait(60)

    def new_database(self) -> str:
        """Gives its URL."""
        name = f"test_{secrets.token_hex(6)}"
        wait_for("a new database", lambda: self._execute(f"CREATE DATABASE {name}"))
        return self._url(name)

    def _url(self, name: str) -> str:
        return f"postgresql://test@/{name}?host={self._folder}"

    def _execute(self, statement: str) -> bool:
        import psycopg

        if self.has_exited:
            raise BenchmarkError("PostgreSQL exited.")
        with (
            contextlib.suppress(psycopg.OperationalError),
            psycopg.connect(self._url("postgres"), autocommit=True) as connection,
        ):
            connection.execute(statement.encode())
            return True
        return False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        shutil.rmtree(self._folder)
