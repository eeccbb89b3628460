"""Chromium, driven over the DevTools protocol with as little of it turned on as possible.

Playwright would watch the network of every worker. That copies each WebSocket frame to its driver, and so
slows the very thing that is measured.
"""

import itertools
import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from websockets.sync.client import ClientConnection, connect

from benchmarks.checks import BenchmarkError
from benchmarks.rig.processes import started, wait_for, wait_until_quiet

PATIENCE_SECONDS = 240

_NAMES = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
_FLAGS = (
    "--headless",
    "--remote-debugging-port=0",
    "--window-size=1440,900",
    "--no-first-run",
    "--no-proxy-server",
    "--password-store=basic",
    "--use-mock-keychain",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-extensions",
    "--disable-dev-shm-usage",
    "--enable-unsafe-swiftshader",  # WebGL for TensorFlow.js where there is no GPU
    # Several windows are open at once, and each stands for one that is in front.
    "--disable-background-timer-throttling",
    "--disable-backgrounding-occluded-windows",
    "--disable-renderer-backgrounding",
)


class Chromium:
    def __init__(self, pid: int, connection: ClientConnection) -> None:
        self.pid = pid
        self._connection = connection
        self._ids = itertools.count(1)
        self._loaded: set[str] = set()

    def send(self, method: str, session: str | None = None, **params: Any) -> Any:
        request = {"id": next(self._ids), "method": method, "params": params}
        self._connection.send(json.dumps(request | ({"sessionId": session} if session else {})))
        while (message := self._receive(method)).get("id") != request["id"]:
            pass
        if "error" in message:
            raise BenchmarkError(f"Chromium refused {method}: {message['error']['message']}")
        return message["result"]

    @contextmanager
    def page(self, url: str, script: str = "") -> Iterator["Page"]:
        """A window of its own. `script` runs before the page's scripts."""
        target = self.send("Target.createTarget", url="about:blank", newWindow=True)["targetId"]
        session = self.send("Target.attachToTarget", targetId=target, flatten=True)["sessionId"]
        self.send("Page.enable", session)
        self.send("Page.addScriptToEvaluateOnNewDocument", session, source=script)
        wait_until_quiet()  # a new window loads pages of the browser's own, which take a core for a while
        self._loaded.discard(session)
        if error := self.send("Page.navigate", session, url=url).get("errorText"):
            raise BenchmarkError(f"Chromium could not open {url.partition('#')[0]}: {error}")
        while session not in self._loaded:
            self._receive("the page")
        yield Page(self, session)
        self.send("Target.closeTarget", targetId=target)

    def _receive(self, awaited: str) -> Any:
        try:
            message = json.loads(self._connection.recv(PATIENCE_SECONDS))
        except TimeoutError:
            raise BenchmarkError(f"Waited {PATIENCE_SECONDS} s in vain for {awaited}.") from None
        if message.get("method") == "Page.domContentEventFired":
            self._loaded.add(message["sessionId"])
        return message


class Page:
    def __init__(self, browser: Chromium, session: str) -> None:
        self._browser, self._session = browser, session

    def call(self, function: str, *arguments: Any) -> Any:
        """Call one of the page's global functions, and wait for its result."""
        expression = f"{function}(...{json.dumps(arguments)})"
        result = self._browser.send(
            "Runtime.evaluate", self._session, expression=expression, awaitPromise=True, returnByValue=True
        )
        if "exceptionDetails" in result:
            raise BenchmarkError(f"{function} failed: {result['result'].get('description', result)}")
        return result["result"].get("value")


@contextmanager
def chromium() -> Iterator[Chromium]:
    """A browser on a new profile, which is on disk so that its caches work as a user's do."""
    path = os.environ.get("TORCHYARD_BROWSER") or next(filter(None, map(shutil.which, _NAMES)), None)
    if path is None:
        raise BenchmarkError("Found no Chromium. Install it, or set TORCHYARD_BROWSER to it.")
    with tempfile.TemporaryDirectory(prefix="torchyard-profile-", ignore_cleanup_errors=True) as profile:
        as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
        command = [path, *_FLAGS, *as_root, f"--user-data-dir={profile}", "about:blank"]
        with started(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
            address = wait_for("Chromium to start", lambda: _address(Path(profile)), 60)
            with connect(address, max_size=None, proxy=None, ping_interval=None) as connection:
                yield Chromium(process.pid, connection)


def _address(profile: Path) -> str | None:
    file = profile / "DevToolsActivePort"
    lines = file.read_text().split() if file.exists() else []
    return f"ws://127.0.0.1:{lines[0]}{lines[1]}" if len(lines) == 2 else None
