"""The term's server, which can be killed, backed up and restored, and the requests made of it."""

import http.client
import json
import os
import signal
import subprocess
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from benchmarks.checks import BenchmarkError
from benchmarks.rig.postgresql import PostgreSQL
from benchmarks.rig.server import TORCHYARD, serve

OWNER_TOKEN = "the-teacher"

_PATIENCE_SECONDS = 300
_RETRY_SECONDS = 0.2
_PASSING = {429, 503, 507}


class Refusal(Exception):
    """One that trying again will not mend."""

    def __init__(self, status: int, body: bytes) -> None:
        super().__init__(f"{status}: {body[:500].decode(errors='replace')}")
        self.status = status


class School:
    """An empty store on `disk`. With `postgresql`, its database is there."""

    def __init__(self, disk: Path, postgresql: PostgreSQL | None) -> None:
        self.data_dir = Path(tempfile.mkdtemp(dir=disk))
        self._database = [f"--database-url={postgresql.new_database()}"] if postgresql else []
        self._serving = ExitStack()
        self.setbacks = Counter[int | None]()
        """Requests that had to be made again, by status. None is for no answer."""

    def start(self) -> None:
        flags = [f"--token={OWNER_TOKEN}", *self._database]
        self.server = self._serving.enter_context(serve("cpu", *flags, data_dir=self.data_dir))

    def close(self) -> None:
        self._serving.close()

    def crash(self) -> None:
        os.kill(self.server.pid, signal.SIGKILL)
        self.close()
        self.start()

    def command(self, name: str, archive: Path) -> None:
        line = [*TORCHYARD, name, str(archive), f"--data-dir={self.data_dir}", *self._database]
        done = subprocess.run(line, capture_output=True, text=True, timeout=_PATIENCE_SECONDS)
        if done.returncode:
            raise BenchmarkError(f"torchyard {name} failed: {done.stderr}")

    def fetch(self, token: str, method: str, path: str, body: object = None) -> tuple[bytes, float]:
        """Tries until it gets through, as the page does. Also gives the seconds that the last try took."""
        content = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while (began := time.monotonic()) < deadline:
            try:
                with closing(
                    http.client.HTTPConnection("127.0.0.1", self.server.port, timeout=60)
                ) as connection:
                    connection.request(
                        method, f"/api/v1/{path}", content, {"Authorization": f"Bearer {token}"}
                    )
                    response = connection.getresponse()
                    answer = response.read()
            except (OSError, http.client.HTTPException):
                self.setbacks[None] += 1
            else:
                if response.status < 300:
                    return answer, time.monotonic() - began
                if response.status not in _PASSING:
                    raise Refusal(response.status, answer)
                self.setbacks[response.status] += 1
            time.sleep(_RETRY_SECONDS)
        raise BenchmarkError(f"{method} {path} did not get through in {_PATIENCE_SECONDS} s.")

    def ask(self, token: str, method: str, path: str, body: object = None) -> Any:
        return json.loads(self.fetch(token, method, path, body)[0] or "null")
