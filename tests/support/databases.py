"""Empty databases of both kinds. PostgreSQL is a private server, which listens on a socket in its folder."""

import asyncio
import contextlib
import os
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile

import pytest
from sqlalchemy import func, select

from support.server import ROOT, wait_until
from torchyard.db.items import PIECE_BYTES

sys.path.append(str(ROOT / "scripts/lib"))
try:
    from postgresql import find as find_postgresql
finally:
    sys.path.pop()

LARGE = os.urandom(2 * PIECE_BYTES + 5)


class PostgreSQL:
    """Started when made; a context manager."""

    def __init__(self):
        self._programs = find_postgresql()
        if self._programs is None:
            pytest.skip("needs PostgreSQL's server")
        self._folder = tempfile.mkdtemp(prefix="torchyard-pg-", dir="/tmp")  # a socket's path must be short
        self._how = {"cwd": self._folder, "stdout": subprocess.DEVNULL}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            shutil.chown(self._folder, "nobody")
            self._how["user"] = "nobody"
        options = ["--username=test", "--auth=trust", "--no-sync", "--no-locale", "--encoding=UTF8"]
        subprocess.run([self._programs / "initdb", *options, "data"], check=True, **self._how)
        self.start()

    def start(self):
        options = ["-D", "data", "-k", self._folder, "-h", "", "-F"]
        self._process = subprocess.Popen([self._programs / "postgres", *options], **self._how)
        wait_until(lambda: self._execute("SELECT 1"))

    def stop(self):
        self._process.send_signal(signal.SIGINT)
        self._process.wait(60)

    def new_database(self):
        name = f"test_{secrets.token_hex(6)}"
        assert self._execute(f"CREATE DATABASE {name}")
        return self._url(name)

    def _url(self, name):
        return f"postgresql://test@/{name}?host={self._folder}"

    def _execute(self, statement):
        import psycopg

        assert self._process.poll() is None, "PostgreSQL exited"
        with (
            contextlib.suppress(psycopg.OperationalError),
            psycopg.connect(self._url("postgres"), autocommit=True) as connection,
        ):
            connection.execute(statement)
            return True
        return False

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self._folder)


def add_share(shares, files=b"{}", pinned=False, person="owner", **parts):
    title, parts = "'); DROP TABLE shares; --", {"files": files, **parts}
    return asyncio.run(shares.add(person, title, {"a": "\0"}, parts, pinned=pinned))


def count(database, table):
    query = select(func.count()).select_from(table)
    return asyncio.run(database.read(lambda connection: connection.scalar(query)))
