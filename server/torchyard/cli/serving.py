"""`torchyard serve`: the server's life, from taking its port to ending its last engine."""

import asyncio
import contextlib
import errno
import logging
import os
import socket
import sys
import threading
import webbrowser
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

import uvicorn
import uvloop

from torchyard.assets.build import PAGE_MISSING, load_build
from torchyard.assets.torch_sources import warn_of_untested_pytorch
from torchyard.cli.errors import CommandError
from torchyard.datasets.store import datasets_folder
from torchyard.pool.base import EngineUnavailable, Pool, compiler_options, engine_options
from torchyard.pool.local import LocalPool
from torchyard.settings import ANY_ADDRESS, Settings, bracketed, is_loopback

if TYPE_CHECKING:
    from torchyard.app import Application


class _Server(uvicorn.Server):
    """Ends runs before connections, so that clients are told why and no long poll delays the exit."""

    def __init__(self, config: uvicorn.Config, end_runs: Callable[[], Awaitable[None]]) -> None:
        super().__init__(config)
        self._end_runs = end_runs

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        await self._end_runs()
        await super().shutdown(sockets)


def run_server(settings: Settings, *, open_browser: bool) -> None:
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(message)s")
    warn_of_untested_pytorch()
    with _listen(settings.host, settings.port) as listener, contextlib.suppress(KeyboardInterrupt):
        uvloop.run(_serve(settings, listener, open_browser))


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise CommandError(
                f"Port {port} is already in use, perhaps by another Torchyard. Choose another with --port."
            ) from error
        raise CommandError(f"Cannot listen on {host}, port {port}: {error.strerror}.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _assemble(settings: Settings, pool: Pool) -> "Application":
    """Runs on a thread while PyTorch loads in another process, so that its imports delay nothing."""
    from torchyard.app import Application

    return Application(settings, load_build(), pool)


def _make_pool(settings: Settings) -> Pool:
    options = engine_options(settings.device, str(datasets_folder(settings.data_dir)), compiler_options())
    if settings.ray is None:
        return LocalPool(options)
    from torchyard.pool.cluster.nodes import Cluster
    from torchyard.pool.cluster.pool import RayPool
    from torchyard.variables import NetworkSettings

    return RayPool(Cluster(settings.ray), options, gpus=NetworkSettings().ray_gpus)


async def _serve(settings: Settings, listener: socket.socket, open_browser: bool) -> None:
    pool = _make_pool(settings)
    try:
        _notice("Loading PyTorch on the cluster's nodes..." if settings.ray else "Loading PyTorch...")
        assembling = asyncio.to_thread(_assemble, settings, pool)
        if settings.ray:  # Ray imports pydantic too, which two threads must not do at once
            app = await assembling
            await pool.start()
        else:
            _, app = await asyncio.gather(pool.start(), assembling)
        _check_confinement(settings, pool)
        _announce(settings, app, listener.getsockname()[1], open_browser)
        await _serve_until_stopped(app, listener)
    except EngineUnavailable as error:
        raise CommandError(str(error)) from error
    finally:
        await pool.close()


async def _serve_until_stopped(app: "Application", listener: socket.socket) -> None:
    tasks = asyncio.create_task(app.run_tasks())

    async def end_runs() -> None:
        tasks.cancel()
        await app.shut_down(hurry=lambda: server.force_exit)  # after a second Ctrl-C

    server = _Server(app.config, end_runs)
    try:
        await server.serve([listener])
    finally:
        await end_runs()
        app.close()


def _check_confinement(settings: Settings, pool: Pool) -> None:
    reachable = not is_loopback(settings.host) or settings.public or settings.site is not None
    if pool.confinement_gaps and reachable and not settings.allow_unconfined:
        raise CommandError(
            f"Engines are not fully confined here. {' '.join(pool.confinement_gaps)} "
            "To listen beyond this machine all the same, pass --allow-unconfined."
        )


def _announce(settings: Settings, app: "Application", port: int, open_browser: bool) -> None:
    if app.runs.pool.fallback:
        _notice(f"Warning: {app.runs.pool.fallback}")
    for gap in app.runs.pool.confinement_gaps:
        _notice(f"Warning: engines are not fully confined. {gap} Give the link only to people you trust.")
    if app.build.index is None:
        _notice(f"Warning: {PAGE_MISSING}")
    if not is_loopback(settings.host):
        _notice("Listening beyond this machine, without encryption.")
    if settings.public:
        _notice("Anyone who can reach this server may run on it, under the public limits.")

    _notice(app.runs.policy.describe_seats(app.runs.pool.capacity))
    own = f"http://{bracketed(ANY_ADDRESS.get(settings.host, settings.host))}:{port}"
    _notice(_advice_for_teachers(settings, own, port))
    link = f"{own}/#token={settings.token}"
    print(f"Torchyard is serving {app.runs.pool.backend}. Ctrl-C stops it. Open\n{link}", flush=True)
    if open_browser:
        threading.Thread(target=_open_browser, args=[link], daemon=True).start()


def _advice_for_teachers(settings: Settings, own: str, port: int) -> str:
    from torchyard.http.sites import network_sites

    advice = f"To teach, open the link below and press Class, or go on to {own}/class. Hand out a join link, never this one."
    if settings.site is not None:
        return f"{advice}\nOthers reach this server at {settings.site.url}/, where the same #token= works for you."
    if sites := network_sites(settings.host, port):
        return f"{advice}\nOthers reach this server at {' or '.join(sites)}."
    return f"{advice}\nOnly this machine can connect. For a class, add --host 0.0.0.0."


def _open_browser(link: str) -> None:
    # With no desktop, Python would fall back on a text browser, which takes over the terminal.
    if sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER"))):
        webbrowser.open(link)


def _notice(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
