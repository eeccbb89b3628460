"""Four runs that misbehave, each until it is told to stop. Each gives a sentence on what became of it."""

import base64
import socket
import struct
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

from benchmarks.checks import BenchmarkError
from benchmarks.load.client import Client, Refused, Site, links
from torchyard.wire import VERSION, frames, messages
from torchyard.wire.connection import ConnectionLost

_SEND_SECONDS = 0.5
_RESTART_SECONDS = 1.0
"""As often as anyone but the owner may start a run."""


class Deaf:
    """A run's WebSocket, by hand, from which nothing is ever read. As a `Connection` it only sends."""

    def __init__(self, stream: socket.socket) -> None:
        self._stream = stream
        self._offset = 0
        self._unsent = b""

    def framed(self, data: bytes) -> bytes:
        frame = frames.HEADER.pack(frames.DATA, self._offset, 0) + data
        self._offset += len(data)
        length = bytes([0x80 | len(frame)]) if len(frame) < 126 else struct.pack(">BH", 0xFE, len(frame))
        return b"\x82" + length + bytes(4) + frame  # a mask of zeros changes nothing

    def push(self, make: Callable[[], bytes]) -> int:
        """Send what is left of the last bytes, or else new ones. Gives how many the server took."""
        self._unsent = self._unsent or make()
        with suppress(TimeoutError):
            count = self._stream.send(self._unsent)
            self._unsent = self._unsent[count:]
            return count
        return 0

    def send(self, message: bytes) -> None:
        self._stream.sendall(self.framed(frames.with_length(message)))

    def receive(self, timeout: float | None = None) -> None:
        return None


@contextmanager
def deaf_socket(url: str, ticket: str) -> Iterator[Deaf]:
    parts = urlsplit(url)
    with socket.create_connection((parts.hostname, parts.port)) as stream:
        stream.sendall(
            f"GET {parts.path}/socket HTTP/1.1\r\nHost: {parts.netloc}\r\n"
            "Upgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Version: 13\r\n"
            f"Sec-WebSocket-Key: {base64.b64encode(bytes(16)).decode()}\r\n"
            f"Sec-WebSocket-Protocol: {', '.join(links.subprotocols(ticket))}\r\n\r\n".encode()
        )
        if not stream.recv(4096).startswith(b"HTTP/1.1 101"):
            raise BenchmarkError("The server refused a WebSocket.")
        stream.settimeout(_SEND_SECONDS)
        yield Deaf(stream)


def ask_for_a_terabyte(site: Site, done: threading.Event) -> str:
    refusals: list[str] = []
    with site.run() as client:
        while not refusals or not done.wait(0.1):
            try:
                client.call("torch.ones", [2**38])
            except Refused as error:
                refusals.append(str(error))
            else:
                raise BenchmarkError("A run was given a terabyte.")
    return f"refused {len(refusals)} times: “{refusals[-1].partition('. Try')[0]}”"


def start_endless_operation(client: Client) -> None:
    """3e11 comparisons in one call, on every thread."""
    image = client.make("torch.ones", [1, 2, 1500, 1500])
    client.connection.send(client.message(*client.commands("torch.max_pool2d", image, 750, 1)))


def compute_endlessly(site: Site, done: threading.Event) -> str:
    with site.run() as client:
        start_endless_operation(client)
        try:
            while not done.is_set():
                if client.connection.receive(_SEND_SECONDS) is not None:
                    raise BenchmarkError("The endless operation ended.")
        except ConnectionLost as reason:
            return f"“{reason}”"
    return "computed in its turns until it was stopped"


def flood(site: Site, done: threading.Event) -> str:
    """The smallest message that makes work, each in a frame of its own, as fast as the server takes them."""
    message = frames.with_length(messages.pack([VERSION, 0, [[messages.BARRIER]]]))
    sent = runs = 0
    while not (runs and done.wait(_RESTART_SECONDS)):
        runs += 1
        with site.seat() as seat, deaf_socket(*seat) as deaf, suppress(ConnectionError):
            while not done.is_set():
                sent += deaf.push(lambda: b"".join(deaf.framed(message) for _ in range(500)))
    count = sent // (6 + frames.HEADER.size + len(message))
    return f"sent {count:,} frames in {runs} run{'s' * (runs > 1)}"


def never_read(site: Site, done: threading.Event) -> str:
    with site.seat() as seat, deaf_socket(*seat) as deaf:
        client, asked = Client(deaf), 0
        deaf.send(client.message(*client.commands("torch.ones", [2**20])))
        while not done.wait(0.02):
            deaf.send(client.message([messages.READ, 1, 0, 0, 2**20]))
            asked += 4
    return f"asked for {asked:,} MiB and read none"


NUISANCES = {
    "the run that asks for a terabyte": ask_for_a_terabyte,
    "the run in an endless operation": compute_endlessly,
    "the run that floods its socket": flood,
    "the run that never reads": never_read,
}
