"""uvicorn's WebSocket protocol, made to drop a flood before it has parsed all of it.

One read can hold ten thousand tiny frames. Parsing them would stall every other request, before any
route could apply a limit.
"""

from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol

MAX_WAITING_FRAMES = 1000
"""A client keeps a few dozen unanswered at most."""
FLOODED = 1008
"""The code of the disconnect event that the route then gets."""

_SLICE_BYTES = 16 * 1024


class FloodproofSocket(WebSocketsSansIOProtocol):
    def data_received(self, data: bytes) -> None:
        for start in range(0, len(data), _SLICE_BYTES):
            super().data_received(data[start : start + _SLICE_BYTES])
            if self.queue.qsize() > MAX_WAITING_FRAMES:
                while not self.queue.empty():
                    self.queue.get_nowait()
                self.queue.put_nowait({"type": "websocket.disconnect", "code": FLOODED})
                self.transport.abort()
            if self.transport.is_closing():
                return
