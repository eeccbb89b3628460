"""The page in a stock Firefox, which Playwright cannot drive, over WebDriver BiDi."""

import itertools
import json
import shutil
import subprocess

import pytest
from websockets.sync.client import connect

from support.server import wait_until

FIREFOX = shutil.which("firefox") or shutil.which("firefox-esr")
pytestmark = [pytest.mark.long, pytest.mark.skipif(not FIREFOX, reason="needs Firefox")]


class Firefox:
    def __init__(self, socket):
        self.socket, self.ids = socket, itertools.count()
        self.call("session.new", capabilities={})
        self.context = self.call("browsingContext.create", type="tab")["context"]
        self.call(
            "browsingContext.setViewport", context=self.context, viewport={"width": 1440, "height": 900}
        )

    def call(self, method, **params):
        self.socket.send(json.dumps({"id": next(self.ids), "method": method, "params": params}))
        answer = json.loads(self.socket.recv(120))
        assert answer["type"] == "success", answer
        return answer["result"]

    def visit(self, url):
        self.call("browsingContext.navigate", context=self.context, url=url, wait="interactive")

    def evaluate(self, expression):
        target = {"context": self.context}
        return self.call("script.evaluate", expression=expression, target=target, awaitPromise=True)["result"]

    def find(self, selector, text=""):
        """Waits for an element that holds the text."""
        every = f"[...document.querySelectorAll({json.dumps(selector)})]"
        expression = f"{every}.find((each) => each.textContent.includes({json.dumps(text)}))"
        wait_until(lambda: "sharedId" in self.evaluate(expression), 150)
        return {"sharedId": self.evaluate(expression)["sharedId"]}

    def click(self, selector, text=""):
        origin = {"type": "element", "element": self.find(selector, text)}
        presses = [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")]
        self.act("pointer", [{"type": "pointerMove", "x": 0, "y": 0, "origin": origin}, *presses])

    def type(self, text):
        self.act("key", [{"type": kind, "value": key} for key in text for kind in ("keyDown", "keyUp")])

    def act(self, device, actions):
        source = {"type": device, "id": device, "actions": actions}
        self.call("input.performActions", context=self.context, actions=[source])

    def open_file(self, path):
        field = self.find("[data-testid=open-files]")
        self.call("input.setFiles", context=self.context, element=field, files=[str(path)])


@pytest.fixture
def firefox(tmp_path_factory):
    profile = tmp_path_factory.mktemp("firefox")
    address = profile / "WebDriverBiDiServer.json"
    command = [FIREFOX, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port=0"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            wait_until(lambda: address.exists() and address.read_text())
            url = "ws://{ws_host}:{ws_port}/session".format(**json.loads(address.read_text()))
            with connect(url, proxy=None, max_size=None) as socket:
                yield Firefox(socket)
        finally:
            process.terminate()


def test_an_example_runs_and_a_zipped_table_is_trained_on_and_kept(firefox, server, tmp_path):
    firefox.visit(server.link)
    firefox.find("[data-testid=console]", "loss")
    firefox.click("button", "Gallery")
    firefox.click("dialog button", "New project")
    firefox.find(".cm-content", "randn")

    (tmp_path / "lab").mkdir()
    (tmp_path / "lab/main.py").write_text("# from a zip")
    rows = "".join(f"{x},5;{'größer' if x > 50 else 'kleiner'}\r\n" for x in range(100))
    (tmp_path / "lab/sizes.csv").write_bytes(f"Maß;Klasse\r\n{rows}".encode("cp1252"))
    firefox.open_file(shutil.make_archive(str(tmp_path / "lab"), "zip", tmp_path / "lab"))
    firefox.click(".row-name", "sizes.csv")
    firefox.click("button", "Train on this")
    firefox.find("dialog td", "12.5")
    firefox.click("button", "Write the script")
    firefox.click(".cm-line", "import copy")
    firefox.type("  # typed in Firefox")
    firefox.click("[data-testid=run]")
    firefox.find("[data-testid=console]", "Held-out accuracy")
    firefox.find(".row-name", "weights.pt")
    firefox.find("footer", "Saved on the server")

    firefox.visit(server.url)
    firefox.find(".cm-line", "# typed in Firefox")
    firefox.find(".row-name", "weights.pt")


def test_the_federated_example_plays_rounds_on_the_server(firefox, own_server):
    firefox.visit(f"{own_server.url}/examples/federated#token={own_server.token}")
    firefox.find(".cm-content", "federated")
    firefox.click("[data-testid=run]")
    firefox.click("button", "Invite people")
    firefox.click(".consent button:enabled", "Allow")
    firefox.find("[data-testid=experiment-progress]", "4 members")
    firefox.click("button", "Play 10 rounds")
    firefox.find("[data-testid=experiment-progress]", "10 rounds finished")
