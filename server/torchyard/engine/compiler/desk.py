"""The parent's side of each engine's link to the compiler. When an engine writes, it forks a keeper to read that.

So the parent, whose memory every later engine inherits, never holds anyone's request.
"""

import contextlib
import os
import signal
import socket
from dataclasses import dataclass

from torchyard.engine.compiler import keeper
from torchyard.engine.system.builds import STOPPED, CompilerOptions
from torchyard.engine.system.confinement.kernel import die_with
from torchyard.wire.frames import with_length

MAX_KEEPERS = 256


@dataclass(eq=False)
class _Link:
    stream: socket.socket
    person: str = ""
    keeper: int | None = None


class Desk:
    def __init__(self, options: CompilerOptions | None) -> None:
        self.folder = options.folder if options else None
        self._options = options
        self._links: dict[int, _Link] = {}

    def open(self, engine: int) -> socket.socket | None:
        """Gives the engine's end. Ours stays open until the engine's last request has been taken."""
        if self.folder is None:
            return None
        with contextlib.suppress(OSError):  # an engine can be let into a folder only if that is there
            os.makedirs(self.folder, mode=0o700, exist_ok=True)
        ours, theirs = socket.socketpair()
        ours.setblocking(False)
        self._links[engine] = _Link(ours)
        return theirs

    def assign(self, engine: int, person: str) -> None:
        if link := self._links.get(engine):
            link.person = person

    def descriptors(self) -> dict[int, int]:
        """Those to wait on, each with its engine."""
        return {it.stream.fileno(): engine for engine, it in self._links.items() if it.keeper is None}

    def attend(self, engine: int) -> None:
        link = self._links[engine]
        with contextlib.suppress(OSError):
            if link.stream.recv(1, socket.MSG_PEEK):
                link.keeper = self._fork(link)
                return
        self._links.pop(engine).stream.close()

    def reap(self) -> None:
        for link in self._links.values():
            ended, status = (0, 0) if link.keeper is None else os.waitpid(link.keeper, os.WNOHANG)
            if ended:
                link.keeper = None
                if status:
                    with contextlib.suppress(OSError):
                        link.stream.send(with_length(STOPPED.encode()))

    def close(self) -> None:
        keepers = [link.keeper for link in self._links.values() if link.keeper is not None]
        for pid in keepers:
            os.kill(pid, signal.SIGTERM)
        for pid in keepers:
            os.waitpid(pid, 0)

    def _fork(self, link: _Link) -> int:
        is_full = sum(other.keeper is not None for other in self._links.values()) >= MAX_KEEPERS
        parent = os.getpid()
        if pid := os.fork():
            return pid
        try:
            die_with(parent)
            signal.set_wakeup_fd(-1)
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            kept = link.stream.fileno()
            os.closerange(3, kept)
            os.closerange(kept + 1, max(map(int, os.listdir("/dev/fd"))) + 1)
            assert self._options is not None
            keeper.serve(link.stream, self._options, link.person, is_full=is_full)
        finally:
            os._exit(1)
