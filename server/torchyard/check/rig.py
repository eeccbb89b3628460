"""Runs `script.py`: on PyTorch itself, or as a client of one of a pool's engines."""

import asyncio
import json
import os
import socket
import sys
from pathlib import Path
from typing import Any, NamedTuple, cast

from torchyard import assets
from torchyard.engine.system.limits import EngineLimits
from torchyard.pool.base import Engine, EngineUnavailable, Pool
from torchyard.pool.environment import engine_environment
from torchyard.sources import PACKAGE

SECONDS = 180.0
"""For one process. A first import from a cold disk can take most of it."""

_SCRIPT = str(Path(__file__).with_name("script.py"))
_CLIENT = """
import socket, sys
from pathlib import Path
from torchyard.engine.system.pipe import Pipe
from torchyard_client.terminal.script import run
descriptor, sources, script, *arguments = sys.argv[1:]
connection = Pipe(socket.socket(fileno=int(descriptor)))
sys.exit(run(Path(script), arguments, Path(sources), connection))
"""


class Failed(Exception):
    """The message says what was seen."""


class Outcome(NamedTuple):
    results: dict[str, Any]
    """For each label."""
    warnings: list[str]


class _Relay(asyncio.Protocol):
    """Passes bytes between a client and its engine. The client's own window bounds what waits here."""

    _transport: asyncio.Transport

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self.ending = ""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._engine.attach(self)

    def data_received(self, data: bytes) -> None:
        self._engine.write(data)

    def on_output(self, data: bytes) -> None:
        if not self._transport.is_closing():
            self._transport.write(data)

    def on_drained(self) -> None:
        pass

    def on_lost(self, reason: str) -> None:
        self.ending = reason
        self._transport.close()


async def write_torch_sources(folder: str) -> None:
    await _python("-m", "torchyard.engine.torch_sources", folder, env=engine_environment())


async def natively(*arguments: str) -> Outcome:
    return _outcome(
        await _python(_SCRIPT, *arguments, env=engine_environment() | {"CUDA_VISIBLE_DEVICES": ""})
    )


async def on_engine(pool: Pool, limits: EngineLimits, sources: str, *arguments: str) -> Outcome:
    try:
        engine = await pool.acquire(limits)
    except EngineUnavailable as error:
        raise Failed(str(error)) from error
    relay, (ours, theirs) = _Relay(engine), socket.socketpair()
    transport, _ = await asyncio.get_running_loop().create_unix_connection(lambda: relay, sock=ours)
    paths = os.pathsep.join([str(assets.CLIENT), str(PACKAGE.parent)])
    try:
        with theirs:
            command = ("-c", _CLIENT, str(theirs.fileno()), sources, _SCRIPT, *arguments)
            environment = engine_environment() | {"PYTHONPATH": paths}
            return _outcome(await _python(*command, env=environment, pass_fds=[theirs.fileno()]))
    except Failed as error:
        raise Failed(relay.ending or error) from None
    finally:
        engine.kill()
        transport.close()


def _outcome(output: str) -> Outcome:
    return Outcome(**json.loads(output.splitlines()[-1]))


async def _python(*arguments: str, **options: Any) -> str:
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        sys.executable,
        "-P",
        *arguments,
        stdin=asyncio.subprocess.DEVNULL,
        stdout=pipe,
        stderr=pipe,
        **options,
    )
    try:
        output, errors = await asyncio.wait_for(process.communicate(), SECONDS)
    except TimeoutError:
        raise Failed(f"It did not finish within {SECONDS:g} seconds.") from None
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()
    if process.returncode:
        raise Failed(_last_error(errors.decode(errors="replace")) or f"Exit status {process.returncode}.")
    return output.decode()


def _last_error(text: str) -> str:
    """The first line of the exception that ends a traceback."""
    _, _, frames = text.rpartition("Traceback (most recent call last):\n")
    return next((line[:500] for line in frames.splitlines() if line[:1].strip()), "")
