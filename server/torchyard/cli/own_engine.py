"""An engine for one script on this machine."""

import contextlib
import json
import socket
import subprocess
import sys
from pathlib import Path

from torchyard.engine.system.pipe import Pipe
from torchyard.pool import reasons, standalone
from torchyard.pool.environment import engine_environment
from torchyard.wire.connection import ConnectionLost

_EXIT_SECONDS = 2.0


class OwnEngine:
    """A `Connection` that is usable at once, while the engine is still loading PyTorch.

    The engine is not confined: the script beside it is not either, and confinement would mean importing
    everything up front.
    """

    def __init__(self, device: str, datasets: Path) -> None:
        self._stream, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                standalone.command(theirs.fileno(), device),
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=sys.__stderr__,
                env=engine_environment(str(datasets)),
                start_new_session=True,  # Ctrl-C is for the script, which may catch it and go on
            )
        self._pipe = Pipe(self._stream)
        self._greeted = False
        self._refusal: str | None = None

    def send(self, message: bytes) -> None:
        try:
            self._pipe.send(message)
        except ConnectionLost:
            raise ConnectionLost(self._why_lost()) from None

    def receive(self, timeout: float | None = None) -> bytes | None:
        try:
            return self._pipe.receive(timeout) if self._greeted or self._greet(timeout) else None
        except ConnectionLost:
            raise ConnectionLost(self._why_lost()) from None

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        self._stream.close()

    def _greet(self, timeout: float | None) -> bool:
        if (greeting := self._pipe.receive(timeout)) is not None:
            self._greeted = True
            fields = json.loads(greeting)
            self._refusal = fields.get("error")
            if fallback := fields.get("fallback"):
                print(f"torchyard: {fallback}", file=sys.__stderr__, flush=True)
        return self._greeted

    def _why_lost(self) -> str:
        with contextlib.suppress(ConnectionLost):
            if not self._greeted:
                self._greet(0)
        with contextlib.suppress(subprocess.TimeoutExpired):
            return self._refusal or reasons.describe_exit(self._process.wait(_EXIT_SECONDS))
        return "The connection to the engine was lost."
