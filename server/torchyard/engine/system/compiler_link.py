"""An engine's way to ask for a step to be compiled. It asks for one at a time, and never waits unless it chooses."""

import socket
from collections.abc import Callable
from pathlib import Path

from torchyard.engine.system.builds import STOPPED
from torchyard.engine.system.pipe import Pipe
from torchyard.wire.connection import ConnectionLost


class CompilerLink:
    def __init__(self) -> None:
        self.folder: Path | None = None
        """Of the cache. None if this engine has no compiler."""
        self._connect: Callable[[str], socket.socket]
        self._asked: tuple[str, Pipe] | None = None
        self._answers: dict[str, str] = {}

    def open(self, folder: str, connect: Callable[[str], socket.socket]) -> None:
        """`connect` gives the stream on which a keeper will read the next request, given its device."""
        self.folder, self._connect = Path(folder), connect

    def ask(self, key: str, request: bytes, device: str) -> bool:
        """False while an earlier request is unanswered."""
        if self.is_at_work():
            return False
        try:
            pipe = Pipe(self._connect(device))
            pipe.send(request)
        except (ConnectionLost, OSError):
            self._answers[key] = STOPPED
        else:
            self._asked = key, pipe
        return True

    def is_at_work(self) -> bool:
        self._listen()
        return self._asked is not None

    def answer(self, key: str) -> str | None:
        """Once there is one: nothing if the cache has the entry, or else the reason."""
        self._listen()
        return self._answers.pop(key, None)

    def _listen(self) -> None:
        if self._asked is not None:
            key, pipe = self._asked
            try:
                if (message := pipe.receive(0)) is None:
                    return
                self._answers[key] = message.decode()
            except ConnectionLost:
                self._answers[key] = STOPPED
            self._asked = None


compiler = CompilerLink()
