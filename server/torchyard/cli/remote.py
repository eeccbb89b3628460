"""The requests that `torchyard run --server` makes with its token."""

import contextlib
import gzip
import http.client
import io
import json
import re
import secrets
import sys
import time
import zipfile
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urlsplit

from torchyard import assets
from torchyard.assets.cache import cached
from torchyard.cli.errors import CommandError
from torchyard.sources import fingerprint

_ANSWER_SECONDS = 60.0
_STOP_SECONDS = 2.0
_QUEUE_TRIES = 60


class _Unreachable(CommandError):
    pass


class RemoteServer:
    def __init__(self, link: str) -> None:
        try:
            parts = urlsplit(link)
            self._host, self._port = parts.hostname or "", parts.port
            (self._token,) = parse_qs(parts.fragment)["token"] if parts.fragment else [""]  # a public server
            if parts.scheme not in ("http", "https") or not self._host or not self._token.isascii():
                raise ValueError(link)
        except (ValueError, KeyError):
            raise CommandError(
                "--server takes the whole link that `torchyard serve` printed, "
                "such as 'http://127.0.0.1:8765/#token=...'."
            ) from None
        self._secure = parts.scheme == "https"
        self._root = parts.path.rstrip("/")
        self.address = f"{parts.scheme}://{parts.netloc}{self._root}"

    def matching_build(self) -> str:
        """The name of the server's build, provided that its client is the one installed here."""
        health = self._json("GET", "/api/v1/health")
        if not re.fullmatch("[0-9a-f]{16}", str(health.get("build"))):
            raise self._stranger()
        if health.get("client") != fingerprint(assets.client_sources()):
            raise CommandError(
                f"{self.address} runs another version of Torchyard than this one. "
                "Install the same version on both, and restart the server."
            )
        if fallback := health.get("fallback"):
            print(f"torchyard: On the server: {fallback}", file=sys.stderr, flush=True)
        return str(health["build"])

    def torch_sources(self, build: str) -> Path:
        """The Python sources of the server's PyTorch, which need not be the version installed here."""

        def fetch(name: str) -> zipfile.ZipFile:
            return zipfile.ZipFile(io.BytesIO(self._request("GET", f"/runtime/{build}/{name}")))

        def download(destination: Path) -> None:
            with fetch("python.zip") as archive:
                archive.extractall(
                    destination, [name for name in archive.namelist() if name.startswith("layer/")]
                )
            with fetch("torchvision.zip") as archive:
                archive.extractall(destination / "layer")

        # The address is in the key, so that one server cannot leave code behind under another's build.
        return cached(f"served-{fingerprint(salt=[self.address, build])}", download) / "layer"

    def start_run(self, build: str) -> tuple[str, str]:
        """The new run's id and ticket, after a wait in the queue if the server is full."""
        run_id, told, failures = secrets.token_hex(16), None, 0
        try:
            while True:
                try:
                    answer = self._json("POST", "/api/v1/runs", {"id": run_id, "build": build, "queue": True})
                except _Unreachable:
                    # A laptop may sleep in the queue, and its network wakes later than it does.
                    if told is None or (failures := failures + 1) > _QUEUE_TRIES:
                        raise
                    time.sleep(1)
                    self.stop_run(run_id)  # it may have got a ticket that we never heard of
                    run_id = secrets.token_hex(16)
                    continue
                if answer.get("state") != "queued":
                    return run_id, answer["ticket"]
                failures = 0
                if answer["detail"] != told:
                    print(f"torchyard: {(told := answer['detail'])}", file=sys.stderr, flush=True)
        except KeyboardInterrupt:
            self.stop_run(run_id)
            raise

    def permit(self, run_id: str, kind: str, subject: str) -> None:
        """Nobody is asked, since a script in a terminal could read the token and do as it likes."""
        self._request(
            "PUT", f"/api/v1/runs/{run_id}/permit", {"kind": kind, "subject": subject, "allowed": True}
        )

    def permit_download(self, run_id: str, host: str) -> None:
        self._request("PUT", f"/api/v1/runs/{run_id}/download-permit", {"host": host, "allowed": True})

    def stop_run(self, run_id: str) -> None:
        with contextlib.suppress(CommandError):
            self._request("DELETE", f"/api/v1/runs/{run_id}", timeout=_STOP_SECONDS)

    def _json(self, method: str, path: str, body: object = None) -> dict[str, Any]:
        return self._object(self._request(method, path, body))

    def _request(
        self, method: str, path: str, body: object = None, timeout: float = _ANSWER_SECONDS
    ) -> bytes:
        kind = http.client.HTTPSConnection if self._secure else http.client.HTTPConnection
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": "application/json"}
        headers["Accept-Encoding"] = "gzip"
        try:
            with contextlib.closing(kind(self._host, self._port, timeout=timeout)) as connection:
                connection.request(
                    method, self._root + path, None if body is None else json.dumps(body), headers
                )
                response = connection.getresponse()
                content = response.read()
                if response.getheader("Content-Encoding") == "gzip":
                    content = gzip.decompress(content)
        except (OSError, http.client.HTTPException) as error:
            raise _Unreachable(
                f"Cannot reach {self.address}: {error}. Is `torchyard serve` running?"
            ) from None
        if response.status >= 300:
            raise CommandError(
                f"{self.address} refused: {self._object(content).get('detail', response.reason)}"
            )
        return content

    def _object(self, content: bytes) -> dict[str, Any]:
        with contextlib.suppress(ValueError):
            if isinstance(value := json.loads(content), dict):
                return value
        raise self._stranger()

    def _stranger(self) -> CommandError:
        return CommandError(f"What answers at {self.address} is not a Torchyard server.")
