"""The two transports between a client and its run.

Every round trip of every script passes through here, so these are plain Starlette routes: nothing is
validated, injected or queued on the way, and no thread is involved.
"""

import asyncio
import contextlib
from functools import partial

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route, WebSocketRoute
from starlette.websockets import WebSocket, WebSocketDisconnect

from torchyard.api.bodies import read_body
from torchyard.api.problems import Problem
from torchyard.runs import endings
from torchyard.runs.registry import Runs
from torchyard.runs.run import Run
from torchyard.wire import frames


def routes(runs: Runs) -> list[BaseRoute]:
    return [
        Route("/api/v1/runs/{run_id}/exchange", partial(_exchange, runs), methods=["POST"]),
        WebSocketRoute("/api/v1/runs/{run_id}/socket", partial(_socket, runs)),
    ]


def no_such_run() -> Problem:
    # A wrong ticket gets the same answer, so that it does not learn which runs exist.
    return Problem(404, "no-such-run", "The server does not know this run. It may have restarted; run again.")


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
    if run.has_socket:
        raise _in_use()

    run.accept(memoryview(body)[frames.EXCHANGE.size :])
    run.rewind()
    if wait_ms:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(min(wait_ms / 1000, frames.MAX_WAIT_SECONDS)):
                await run.wait()
        run.rewind()  # a repeat of this request may have overtaken it meanwhile
    return Response(run.next_frame(), media_type="application/octet-stream")


async def _socket(runs: Runs, socket: WebSocket) -> None:
    run = runs.get(socket.path_params["run_id"])
    offered = (name.removeprefix(frames.TICKET_PREFIX).encode() for name in socket.scope["subprotocols"])
    if run is None or not any(map(run.admits, offered)):
        raise no_such_run()
    if run.has_socket:
        raise _in_use()

    run.has_socket = True
    try:
        await socket.accept(frames.SUBPROTOCOL)
        async with asyncio.TaskGroup() as tasks:
            sending = tasks.create_task(_send_frames(run, socket))
            while (message := await socket.receive())["type"] == "websocket.receive":
                run.accept(message.get("bytes") or b"")
            sending.cancel()
    finally:
        run.has_socket = False
        run.end(endings.STOPPED)


async def _send_frames(run: Run, socket: WebSocket) -> None:
    with contextlib.suppress(WebSocketDisconnect):
        last = False
        while not last:
            await run.wait()
            last = run.over
            await socket.send_bytes(run.next_frame())
        await socket.close()
