"""The two transports between a client and its run.

Every round trip of every script passes through here, so these are plain Starlette routes: nothing is
validated, injected or queued on the way, and no thread is involved.
"""

import asyncio
import contextlib
import time
from functools import partial

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route, WebSocketRoute
from starlette.websockets import WebSocket, WebSocketDisconnect

from torchyard.http.bodies import read_body
from torchyard.http.problems import Problem
from torchyard.pool import reasons
from torchyard.runs.problems import no_such_run
from torchyard.runs.registry import Runs
from torchyard.runs.run import Run
from torchyard.runs.sockets import FLOODED, MAX_WAITING_FRAMES
from torchyard.wire import frames

_CLOSED_ON_PURPOSE = (1000, 1001)
"""A client that is done, and a page that is going away. After any other end it may come back."""


def routes(runs: Runs) -> list[BaseRoute]:
    return [
        Route("/api/v1/runs/{run_id}/exchange", partial(_exchange, runs), methods=["POST"]),
        WebSocketRoute("/api/v1/runs/{run_id}/socket", partial(_socket, runs)),
    ]


def _in_use() -> Problem:
    return Problem(409, "run-in-use", "This run already has a WebSocket.")


async def _exchange(runs: Runs, request: Request) -> Response:
    run = runs.get(request.path_params["run_id"])
    if run is None:
        raise no_such_run()
    body = await read_body(request, frames.EXCHANGE.size + frames.MAX_FRAME_BYTES)
    ticket, wait_ms = frames.EXCHANGE.unpack_from(body) if len(body) >= frames.EXCHANGE.size else (b"", 0)
    if not run.admits(ticket):
        raise no_such_run()
    if run.evict_socket is not None:
        raise _in_use()

    run.dropped_at = None
    if run.accept(memoryview(body)[frames.EXCHANGE.size :]):
        await run.pace()
    run.rewind()
    if wait_ms:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(min(wait_ms / 1000, frames.MAX_WAIT_SECONDS)):
                await run.wait()
        run.rewind()  # a repeat of this request may have overtaken it meanwhile
    return Response(run.next_frame(), media_type="application/octet-stream")


async def _socket(runs: Runs, socket: WebSocket) -> None:
    run = runs.get(socket.path_params["run_id"])
    protocols = socket.scope["subprotocols"]
    resuming = frames.RESUME_SUBPROTOCOL in protocols
    offered = (name.removeprefix(frames.TICKET_PREFIX).encode() for name in protocols)
    if run is None or not any(map(run.admits, offered)):
        if not resuming:
            raise no_such_run()
        # A browser is not shown why a socket was refused, and would keep trying.
        with contextlib.suppress(WebSocketDisconnect):
            await socket.accept(frames.SUBPROTOCOL)
            await socket.send_bytes(frames.lost_frame(reasons.UNKNOWN_RUN))
            await socket.close()
        return
    if run.evict_socket is not None:
        if not resuming:
            raise _in_use()
        run.evict_socket()  # the client may notice a drop long before we do

    carrying = asyncio.create_task(_carry(run, socket, resuming))
    evict = run.evict_socket = carrying.cancel
    run.dropped_at = None
    try:
        await asyncio.wait([carrying])
    finally:
        carrying.cancel()
        if run.evict_socket is evict:
            run.evict_socket, run.dropped_at = None, time.monotonic()
    if not carrying.cancelled():
        carrying.result()


async def _carry(run: Run, socket: WebSocket, resuming: bool) -> None:
    await socket.accept(frames.SUBPROTOCOL)
    if resuming:
        run.rewind()
        run.nudge()
    async with asyncio.TaskGroup() as tasks:
        sending = tasks.create_task(_send_frames(run, socket))
        while (message := await socket.receive())["type"] == "websocket.receive":
            if run.accept(message.get("bytes") or b""):
                await run.pace()
        sending.cancel()
    if message.get("code") in _CLOSED_ON_PURPOSE:
        run.end(reasons.STOPPED)
    elif message.get("code") == FLOODED:
        run.end(reasons.flooded(MAX_WAITING_FRAMES))


async def _send_frames(run: Run, socket: WebSocket) -> None:
    with contextlib.suppress(WebSocketDisconnect):
        last = False
        while not last:
            await run.wait()
            last = run.over
            await socket.send_bytes(run.next_frame())
        await socket.close()
