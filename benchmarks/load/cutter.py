"""A proxy on loopback that can cut its connections after an exact number of bytes."""

import select
import socket
import struct
import threading
from contextlib import suppress
from typing import Literal

Direction = Literal["up", "down"]

_RESET = struct.pack("ii", 1, 0)


class Cutter:
    def __init__(self, port: int) -> None:
        self.cuts = 0
        self.is_down = False
        """While set, each new connection is closed at once."""
        self._port = port
        self._fuse: tuple[Direction, int] | None = None
        self._lock = threading.Lock()
        self._open: set[socket.socket] = set()
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def cut_after(self, direction: Direction, count: int) -> None:
        """Let this many more bytes through towards the server ("up") or from it, and lose the rest."""
        self._fuse = direction, count

    def cut_now(self) -> None:
        self.cuts += 1
        for stream in list(self._open):
            with suppress(OSError):
                stream.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.cut_now()

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                threading.Thread(target=self._carry, args=[self._listener.accept()[0]], daemon=True).start()

    def _carry(self, near: socket.socket) -> None:
        if self.is_down:
            return near.close()
        self._open.add(near)
        with near, suppress(OSError), socket.create_connection(("127.0.0.1", self._port)) as far:
            for stream in (near, far):
                stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while True:
                source = select.select([near, far], [], [])[0][0]
                data = source.recv(2**18)
                allowed = self._allow("up" if source is near else "down", len(data))
                (far if source is near else near).sendall(data[:allowed])
                if allowed < len(data):
                    near.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _RESET)
                if allowed < len(data) or not data:
                    break
        self._open.discard(near)

    def _allow(self, direction: Direction, count: int) -> int:
        with self._lock:
            if self._fuse is None or self._fuse[0] != direction:
                return count
            left = self._fuse[1]
            self._fuse = (direction, left - count) if count <= left else None
            self.cuts += count > left
            return min(count, left)
