"""A client that speaks the wire directly, so that thirty of them leave the cores to the engines."""

import array
import importlib
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import msgpack

from torchyard import assets
from torchyard.cli.remote import RemoteServer
from torchyard.wire import VERSION, messages
from torchyard.wire.connection import Connection
from torchyard.wire.messages import Definition, Failure, Mode

PATIENCE_SECONDS = 120.0


def _client_module(name: str) -> ModuleType:
    sys.path.append(str(assets.CLIENT))  # last, and briefly, so that its `torch` shadows nothing
    try:
        return importlib.import_module(f"torchyard_client.{name}")
    finally:
        sys.path.pop()


links, transports = _client_module("transport.connections"), _client_module("terminal.network")


class Refused(Exception):
    """The engine's error for a command."""


@dataclass(frozen=True)
class Handle:
    id: int


class Client:
    """Asks every call, and so needs none of the real client's predictions."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self._position = 0
        self._next_id = 1

    def new_id(self) -> int:
        self._next_id += 1
        return self._next_id - 1

    def message(self, *commands: Any) -> bytes:
        # A packer of its own, since the wire's is shared and clients run on many threads.
        packed: bytes = msgpack.packb([VERSION, self._position, commands])
        self._position += len(commands)
        return packed

    def commands(self, operation: str, *args: Any, **kwargs: Any) -> list[Any]:
        """Those that make one call."""
        ids: list[int] = []

        def spelled(value: Any) -> Any:
            if isinstance(value, Handle):
                ids.append(value.id)
                return {"handle": len(ids) - 1}
            return [spelled(item) for item in value] if isinstance(value, list) else value

        definition = Definition(operation, spelled(list(args)), kwargs, len(ids), 0, Mode(), "cpu")
        return [
            [messages.DEFINE, 0, definition, None, False],
            [messages.ASK, 0, ids, [], self._next_id, []],
        ]

    def call(self, operation: str, *args: Any, **kwargs: Any) -> list[Handle]:
        """Gives the new tensors."""
        return self.tensors_from(self.commands(operation, *args, **kwargs))

    def tensors_from(self, commands: list[Any]) -> list[Handle]:
        _, outputs, *_ = self.request(*commands)
        return [Handle(self.new_id()) for _ in outputs]

    def make(self, operation: str, *args: Any, **kwargs: Any) -> Handle:
        (tensor,) = self.call(operation, *args, **kwargs)
        return tensor

    def floats(self, tensor: Handle, count: int = 1) -> list[float]:
        """The first values of a float32 tensor."""
        return array.array("f", self.request([messages.READ, tensor.id, 0, 0, count])[0]).tolist()

    def free(self, *tensors: Handle) -> None:
        self.request([messages.FREE, [tensor.id for tensor in tensors]], [messages.BARRIER])

    def request(self, *commands: Any) -> Any:
        """The result of the last command."""
        self.connection.send(self.message(*commands))
        _, _, results, failures, *_ = messages.unpack(self.receive())
        if failures:
            failure = Failure(*failures[0])
            raise Refused(f"{failure.type}: {failure.message}")
        return results[-1][1]

    def receive(self, seconds: float = PATIENCE_SECONDS) -> bytes:
        if (message := self.connection.receive(seconds)) is None:
            raise TimeoutError(f"The engine said nothing for {seconds:g} seconds.")
        return message


class Site:
    """A server, by the link that it printed."""

    def __init__(self, link: str) -> None:
        self._remote = RemoteServer(link)
        self._build = self._remote.matching_build()
        self.address = self._remote.address

    @contextmanager
    def seat(self, address: str | None = None) -> Iterator[tuple[str, str]]:
        """A new run's URL and ticket. `address` is that of a proxy in front of the server."""
        run_id, ticket = self._remote.start_run(self._build)
        try:
            yield f"{address or self.address}/api/v1/runs/{run_id}", ticket
        finally:
            self._remote.stop_run(run_id)

    @contextmanager
    def run(self, transport: str = "socket", address: str | None = None) -> Iterator[Client]:
        with self.seat(address) as (url, ticket):
            if transport == "socket":
                with closing(transports.WebSocket(url, ticket)) as socket:
                    yield Client(links.SocketConnection(socket))
            else:
                with closing(transports.Poster(url)) as poster:
                    yield Client(links.HttpConnection(poster, ticket))
