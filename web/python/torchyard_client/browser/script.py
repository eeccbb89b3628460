"""What web/src/worker/main.ts calls: one `Script`, step by step."""

import asyncio
import atexit
import dataclasses
import importlib
import io
import json
import os
import signal
import sys
from functools import partial
from pathlib import Path
from typing import Any

from torchyard_client import downloads
from torchyard_client.browser.display import PageDisplay
from torchyard_client.browser.keyboard import open_keyboard
from torchyard_client.browser.network import WorkerSocket, frame_buffer, post
from torchyard_client.browser.packages import AfterImport, Packages
from torchyard_client.browser.signatures import SavingConnection, Signatures
from torchyard_client.browser.waiting import Waiter
from torchyard_client.link import HttpLink, SocketLink, subprotocols
from torchyard_client.patches.late_imports import AFTER_IMPORT
from torchyard_client.pauses import send_before_sleeping
from torchyard_client.runner import Outcome, run
from torchyard_client.screen import screen
from torchyard_client.session import session

__all__ = ["FLUSH_SIGNAL", "Script", "flush_screen", "frame_buffer", "subprotocols"]

FLUSH_SIGNAL = int(signal.SIGUSR1)
flush_screen = screen.flush

_FIGURES = "torchyard_client.figures"


class Script:
    def __init__(
        self,
        entry: str,
        run_url: str,
        ticket: str,
        js_signatures: Any,
        packages_url: str,
        js_page: Any,
        js_waiter: Any,
        js_display: Any,
        js_network: Any,
        can_suspend: bool,
        has_socket: bool,
    ) -> None:
        waiter = Waiter(js_waiter, can_suspend)
        waiter.replace_pyodide_waits()
        # Unbuffered, so that part of a line shows too. The worker does the batching.
        sys.stdout, sys.stderr = _unbuffered(1), _unbuffered(2)
        signal.signal(FLUSH_SIGNAL, lambda number, frame: screen.flush())
        self._signatures = Signatures(js_signatures and js_signatures.to_bytes(), js_page.keepSignatures)
        link = (
            SocketLink(WorkerSocket(js_network, waiter))
            if has_socket
            else HttpLink(partial(post, js_network), ticket)
        )
        session.connect(SavingConnection(link, self._signatures))
        downloads.use_server(run_url, ticket)

        def send_everything() -> None:
            js_page.flushOutput()
            if not screen.has_frames:
                screen.flush()
            session.flush()
            self._signatures.save_if_due()

        def prepare_for_typing() -> None:
            send_everything()
            self._signatures.save()

        send_before_sleeping(send_everything)
        sys.stdin = open_keyboard(js_page, waiter, prepare_for_typing)
        packages = _offer_packages(packages_url, js_page)

        def explain(error: BaseException) -> None:
            packages.explain(error)
            self._signatures.drop_if_to_blame(error)

        self._steps = run(Path(entry), session, PageDisplay(js_display, waiter), explain=explain)
        self.ending = ""
        """The "ended" message for the page, as JSON, once `step` has returned None."""

    def step(self) -> float | None:
        """Run to the next gap between frames and give its length in seconds, or None at the script's end."""
        asyncio._set_running_loop(None)  # Pyodide marks its own loop as running, for good
        try:
            pause = next(self._steps)
        except StopIteration as end:
            atexit._run_exitfuncs()
            self._signatures.save()
            self.ending = _ending(end.value)
            return None
        self._signatures.save_if_due()
        return pause


def _offer_packages(url: str, js_page: Any) -> Packages:
    def show_figures(matplotlib: Any) -> None:
        vars(importlib.import_module(_FIGURES))["display"] = js_page.showFigure

    os.environ["MPLBACKEND"] = f"module://{_FIGURES}"
    packages = Packages(url, js_page.showStatus)
    sys.meta_path.insert(0, AfterImport({**AFTER_IMPORT, "matplotlib": show_figures}))
    sys.meta_path.append(packages)
    return packages


def _unbuffered(descriptor: int) -> io.TextIOWrapper:
    stream = io.FileIO(descriptor, "w", closefd=False)
    return io.TextIOWrapper(stream, "utf-8", "backslashreplace", write_through=True)


def _ending(outcome: Outcome) -> str:
    return json.dumps(
        {
            "type": "ended",
            "status": outcome.status,
            "failure": outcome.failure and dataclasses.asdict(outcome.failure),
            "connectionLost": outcome.connection_lost,
        }
    )
