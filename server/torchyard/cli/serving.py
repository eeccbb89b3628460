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

import uvicorn
import uvloop

from torchyard.api.app import create_app
from torchyard.api.guard import is_loopback
from torchyard.api.services import Services
from torchyard.assets.build import PAGE_MISSING, load_build
from torchyard.assets.layer import warn_of_untested_pytorch
from torchyard.cli.errors import CommandError
from torchyard.engine.parent import EngineOptions
from torchyard.runs import endings
from torchyard.runs.jobs import Jobs
from torchyard.runs.local import LocalPool
from torchyard.runs.pool import EngineUnavailable
from torchyard.runs.registry import Runs
from torchyard.settings import Settings
from torchyard.store.datasets import Datasets, datasets_folder
from torchyard.store.packages import Packages
from torchyard.store.standard import StandardSets
from torchyard.wire.frames import MAX_FRAME_BYTES

_FAREWELL_SECONDS = 0.05
_ANY_ADDRESS = {"0.0.0.0": "127.0.0.1", "::": "::1", "": "127.0.0.1"}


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


async def _serve(settings: Settings, listener: socket.socket, open_browser: bool) -> None:
    datasets = Datasets(datasets_folder(settings.data_dir))
    pool = LocalPool(
        EngineOptions(settings.device, settings.confine, settings.engine_memory_bytes, str(datasets.folder))
    )
    runs = Runs(pool, limit=settings.max_runs, idle_seconds=settings.idle_seconds)
    jobs = Jobs(pool, max_seconds=settings.job_seconds)
    expiry = asyncio.create_task(runs.expire_idle())

    async def end_runs() -> None:
        expiry.cancel()
        runs.stop_all(endings.SHUTTING_DOWN)
        await asyncio.gather(jobs.cancel_all(), asyncio.sleep(_FAREWELL_SECONDS))
        await pool.close()

    try:
        _notice("Loading PyTorch...")
        build, _ = await asyncio.gather(asyncio.to_thread(load_build), pool.start())
        packages = Packages(settings.data_dir, settings.package_mirror)
        services = Services(
            build, pool, runs, jobs, packages, StandardSets(datasets, settings.dataset_mirror)
        )
        server = _Server(configure(settings, services), end_runs)
        _announce(settings, services, listener.getsockname()[1], open_browser)
        await server.serve([listener])
    except EngineUnavailable as error:
        raise CommandError(str(error)) from error
    finally:
        await end_runs()


def configure(settings: Settings, services: Services) -> uvicorn.Config:
    return uvicorn.Config(
        create_app(settings, services),
        lifespan="off",
        log_config=None,
        access_log=False,
        server_header=False,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=3,
        ws_max_size=MAX_FRAME_BYTES,
        ws_per_message_deflate=False,  # tensors hardly compress, and it would run on the event loop
        ws_ping_timeout=60,
    )


def _announce(settings: Settings, services: Services, port: int, open_browser: bool) -> None:
    for gap in services.pool.confinement_gaps:
        _notice(f"Warning: engines are not fully confined. {gap} Give the link only to people you trust.")
    if services.build.index is None:
        _notice(f"Warning: {PAGE_MISSING}")
    if not is_loopback(settings.host):
        _notice("Listening beyond this machine, without encryption. Others put its address in the link.")

    host = _ANY_ADDRESS.get(settings.host, settings.host)
    link = f"http://{f'[{host}]' if ':' in host else host}:{port}/#token={settings.token}"
    print(f"Torchyard is serving {services.pool.backend}. Ctrl-C stops it. Open\n{link}", flush=True)
    if open_browser:
        threading.Thread(target=_open_browser, args=[link], daemon=True).start()


def _open_browser(link: str) -> None:
    # With no desktop, Python would fall back on a text browser, which takes over the terminal.
    if sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER"))):
        webbrowser.open(link)


def _notice(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
