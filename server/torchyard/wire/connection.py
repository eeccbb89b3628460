"""The one interface between the two ends and whatever carries their messages."""

from typing import Protocol


class ConnectionLost(Exception):
    """The other end is gone for good. The message tells a user why."""


class Connection(Protocol):
    """Delivers whole messages, once each and in order. Both methods raise `ConnectionLost`."""

    def send(self, message: bytes) -> None:
        """Hand over a message without waiting for its answer."""

    def receive(self, timeout: float | None = None) -> bytes | None:
        """The next message, or None once `timeout` seconds have passed. Zero only looks."""
