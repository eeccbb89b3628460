"""What web/src/worker/main.ts calls: one `Script`, which hears the page and runs step by step."""

import asyncio
import importlib
import io
import json
import math
import os
import signal
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from torchyard_client import shell
from torchyard_client.browser import threads
from torchyard_client.browser.display import PageDisplay
from torchyard_client.browser.downloads import respond
from torchyard_client.browser.files import ProjectFiles
from torchyard_client.browser.keyboard import open_keyboard
from torchyard_client.browser.network import WorkerSocket, frame_buffer, post
from torchyard_client.browser.package_source import PackageSource
from torchyard_client.browser.packages import Packages, Stock, preload
from torchyard_client.browser.scheduler import scheduler
from torchyard_client.browser.signatures import SignatureStore
from torchyard_client.browser.waiting import Waiter
from torchyard_client.downloads import transports
from torchyard_client.downloads.client import ServerSource, downloads
from torchyard_client.interpreter import importer
from torchyard_client.interpreter.after_import import AfterImport
from torchyard_client.patches.late_imports import AFTER_IMPORT
from torchyard_client.runner.kernel import Kernel, Message
from torchyard_client.runner.outputs import Event, outputs
from torchyard_client.shell.bounds import bounds
from torchyard_client.stage.screen import screen
from torchyard_client.transport.connections import HttpConnection, SocketConnection, subprotocols
from torchyard_client.transport.control import control
from torchyard_client.transport.meter import Meter
from torchyard_client.transport.server import Server, Services
from torchyard_client.transport.session import session
from torchyard_client.transport.sleep import send_before_sleeping

__all__ = [
    "FLUSH_SIGNAL",
    "LISTEN_SIGNAL",
    "Script",
    "Stock",
    "flush_screen",
    "frame_buffer",
    "live_thread",
    "preload_ipython",
    "subprotocols",
]

FLUSH_SIGNAL = int(signal.SIGUSR1)
LISTEN_SIGNAL = int(signal.SIGUSR2)
flush_screen = screen.flush
live_thread = scheduler.live

_FIGURES = "torchyard_client.stage.figures"

_IPYTHON = (
    "torchyard_client.runner.ipython.shell",
    "IPython.core.completerlib",
    "IPython.core.completer",
)


def preload_ipython(stock: Stock) -> None:
    """For a spare worker that is kept for a notebook."""
    preload(stock, _IPYTHON)


class Script:
    """Also the `Frontend` of its kernel, and the `Sink` of its cells' outputs."""

    def __init__(
        self,
        settings_json: str,
        stock: Stock,
        js_signatures: Any,
        js_page: Any,
        js_files: Any,
        js_waiter: Any,
        js_display: Any,
        js_network: Any,
        js_threads: Any,
    ) -> None:
        settings = json.loads(settings_json)
        self._page, self._files = js_page, ProjectFiles(js_files)
        self._waiter = waiter = Waiter(js_waiter, settings["canSuspend"])
        waiter.replace_pyodide_waits()
        scheduler.connect(waiter, js_threads)
        threads.install()
        # Unbuffered, so that part of a line shows too. The worker does the batching.
        sys.stdout, sys.stderr = _unbuffered(1), _unbuffered(2)
        signal.signal(FLUSH_SIGNAL, lambda number, frame: screen.flush())
        signal.signal(LISTEN_SIGNAL, scheduler.listen)
        self._signatures = SignatureStore(js_signatures and js_signatures.to_bytes(), js_page.keepSignatures)
        connection = (
            SocketConnection(WorkerSocket(js_network, waiter))
            if settings["hasSocket"]
            else HttpConnection(partial(post, js_network), settings["ticket"], js_network.onOutage)
        )
        self._meter = Meter(connection, self._show_meters, waiter.catch_up)
        server = Server(settings["runUrl"], settings["ticket"], self._ask_permit, not waiter.can_suspend)
        session.connect(self._meter, Services(server, server.poll_download))
        downloads.connect(ServerSource(server, self._ask_to_download), self._show_download, self._hear_stop)
        self._download_status = ""
        os.environ["HF_HUB_DISABLE_XET"] = "1"  # its client would need sockets
        send_before_sleeping(self._send_everything)
        sys.stdin = open_keyboard(js_page, waiter, self._prepare_for_typing)
        os.environ["MPLBACKEND"] = f"module://{_FIGURES}"
        adjustments: dict[str, Callable[[Any], object]] = {
            "matplotlib": lambda _: importlib.import_module(_FIGURES),
            **transports.adjustments(partial(respond, Path.cwd(), self._offer_download)),
        }
        source = PackageSource(stock.runtime_url, stock.wheels, server, self._ask_to_download)
        self._packages = Packages(source, stock, self._show_download, self._hear_stop)
        importer.fetchers["torchvision"] = self._packages.load_torchvision
        sys.meta_path[:] = [AfterImport(AFTER_IMPORT | adjustments), *sys.meta_path, self._packages]
        bounds.set_project(Path(settings["folder"]))
        os.system = _system  # Pyodide's does nothing, and says nothing
        display = PageDisplay(js_display, waiter, js_page.showFigure)
        self._kernel = Kernel(Path(settings["folder"]), settings["entry"], settings["args"], display, self)
        outputs.sink = self
        self._steps = self._kernel.steps()

    def hear(self, command_json: str) -> None:
        command = json.loads(command_json)
        if command["type"] == "resume" or not (self._kernel.is_busy or command["type"] == "ask"):
            self._meter.restart()
        self._kernel.hear(command)
        if control.interrupting:
            scheduler.end_others()

    def step(self) -> float:
        """Run to the next gap between frames or executions, and give its length in seconds."""
        asyncio._set_running_loop(None)  # Pyodide marks its own loop as running, for good
        scheduler.run_others()
        pause = next(self._steps)
        self._signatures.save_if_due()
        if pause == math.inf and (due := scheduler.seconds_until_due()) < math.inf:
            self._waiter.wake_after(due * 1000)
        return pause

    def tell(self, message: Message) -> None:
        self._page.flushOutput()
        self._files.flush()
        self._meter.report()
        self.send(message)

    def wait(self) -> None:
        self._waiter.wait(None)

    def join_threads(self) -> None:
        scheduler.join_all()

    def explain(self, error: BaseException) -> None:
        self._packages.explain(error)
        self._signatures.drop_if_to_blame(error)

    def show_figures(self) -> None:
        """As in a notebook, a cell's figures are shown at its end, and the next cell begins new ones."""
        pyplot = sys.modules.get("matplotlib.pyplot")
        if _FIGURES in sys.modules and pyplot is not None:
            for number in pyplot.get_fignums():
                if not pyplot.figure(number).axes:
                    pyplot.close(number)
            pyplot.show()

    def has_open_files(self) -> bool:
        return self._files.has_open_files()

    def keep_files(self) -> None:
        self._files.finish()

    def send(self, message: Message) -> None:
        self._page.send(json.dumps(message))

    def focus(self, key: str | None) -> None:
        self._page.focus(key)

    def publish(self, event: Event) -> None:
        self._page.publish(json.dumps(event))

    def _ask_permit(self, kind: str, subject: str) -> None:
        self._send_everything()
        self.send({"type": "permit", "kind": kind, "subject": subject})

    def _ask_to_download(self, host: str) -> None:
        """The page learns the host from the server."""
        self.send({"type": "downloadAsked"})

    def _show_download(self, text: str) -> None:
        if text != self._download_status:
            self._download_status = text
            self._page.flushOutput()
            self._page.showStatus(text)

    def _hear_stop(self) -> None:
        self._waiter.catch_up()
        control.safe_point()

    def _offer_download(self, url: str, path: str) -> None:
        self.send({"type": "downloadWanted", "url": url, "path": path})

    def _show_meters(self, meters: Message) -> None:
        self.send({"type": "meters", **meters})
        self._signatures.save()  # a training loop may never pause or end, but it keeps getting answers

    def _send_everything(self) -> None:
        self._page.offerOutput()
        if not screen.has_frames:
            screen.settle()
        session.flush()
        self._signatures.save_if_due()

    def _prepare_for_typing(self) -> None:
        self._send_everything()
        self._signatures.save()


def _system(command: Any) -> int:
    return shell.run(os.fsdecode(command)) << 8


def _unbuffered(descriptor: int) -> io.TextIOWrapper:
    stream = io.FileIO(descriptor, "w", closefd=False)
    return io.TextIOWrapper(stream, "utf-8", "backslashreplace", write_through=True)
