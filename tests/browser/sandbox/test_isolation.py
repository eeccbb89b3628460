"""What a script can reach. Every address here belongs to a server that these tests start."""

import json
import socket

import pytest

# The same attempts in JavaScript, for a worker that the script starts.
NESTED = """
const attempts = {
    fetch: (url) => fetch(url, { mode: "no-cors" }),
    xhr: (url) => { const request = new XMLHttpRequest(); request.open("GET", url, false); request.send(); },
    socket: (url) => new Promise((open, error) =>
        Object.assign(new WebSocket(url.replace("http", "ws")), { onopen: open, onerror: error })),
    import: (url) => import(url),
    importScripts: (url) => importScripts(url),
};
onmessage = async ({ data: url }) => {
    const reached = [];
    for (const [name, attempt] of Object.entries(attempts)) {
        try { await attempt(url); reached.push(name); } catch {}
    }
    postMessage(reached.join(" "));
};
"""

SCRIPT = """
import asyncio, json, urllib.parse
import js
from pyodide.ffi import to_js
from targets import nested, urls

async def outcome(source, success):
    result = asyncio.get_running_loop().create_future()
    setattr(source, success, lambda event: result.done() or result.set_result(event))
    source.onerror = lambda event: result.done() or result.set_exception(OSError())
    return await result

async def fetch(url):
    await js.fetch(url, to_js({"mode": "no-cors"}, dict_converter=js.Object.fromEntries))

async def xhr(url):
    request = js.XMLHttpRequest.new()
    request.open("GET", url, False)
    request.send()

async def socket(url):
    await outcome(js.WebSocket.new(url.replace("http", "ws")), "onopen")

async def events(url):
    await outcome(js.EventSource.new(url), "onopen")

async def worker(url):
    await outcome(js.Worker.new(url), "onmessage")

async def works(attempt):
    try:
        await attempt
    except Exception:
        return False
    return True

async def reached(url):
    ways = [way.__name__ for way in (fetch, xhr, socket, events, worker) if await works(way(url))]
    inner = js.Worker.new("data:text/javascript," + urllib.parse.quote(nested))
    inner.postMessage(url)
    return ways + ["nested " + way for way in (await outcome(inner, "onmessage")).data.split()]

async def database():
    await outcome(js.indexedDB.open("torchyard"), "onsuccess")

async def cache():
    await js.caches.keys()

async def files():
    await js.navigator.storage.getDirectory()

report = {name: await reached(url) for name, url in urls.items()}
report["storage"] = [way.__name__ for way in (database, cache, files) if await works(way())]
report["globals"] = sorted({"localStorage", "sessionStorage", "document", "parent"} & set(dir(js)))
report["origin"] = js.origin
print(json.dumps(report))
"""

NOTE_MESSAGES = """() => {
    const post = MessagePort.prototype.postMessage;
    window.sent = [];
    MessagePort.prototype.postMessage = function (message) {
        sent.push(JSON.stringify(message));
        if (message.type === "start") MessagePort.prototype.postMessage = post;
        return post.call(this, message);
    };
}"""

TAKE_THE_PORT = """
import js, ui
from pyodide.ffi import create_proxy, to_js
from torchyard_client.stage.screen import screen

ports = []
post = js.Reflect.get(js.MessagePort.prototype, "postMessage")
js.MessagePort.prototype.postMessage = create_proxy(lambda port, *_: ports.append(port), capture_this=True)
ui.clear()
screen.flush()
js.MessagePort.prototype.postMessage = post

def send(**message):
    ports[0].postMessage(to_js(message, dict_converter=js.Object.fromEntries))
"""


def test_a_script_has_no_token_or_storage_and_reaches_no_other_path_or_origin(tab, server):
    with socket.create_server(("127.0.0.1", 0)) as other:
        urls = {
            "other origin": f"http://127.0.0.1:{other.getsockname()[1]}/runtime/",
            "page": f"{server.url}/",
            "api": f"{server.url}/api/v1/health",
            "another run": f"{server.url}/api/v1/runs/{'0' * 32}/exchange",
            "out of the runtime": f"{server.url}/runtime/../api/v1/health",
            "runtime": f"{server.url}/runtime/{server.health['build']}/sandbox.js",
        }
        tab.page.evaluate(NOTE_MESSAGES)
        report = json.loads(tab.run(SCRIPT, targets=f"urls = {urls!r}\nnested = {NESTED!r}"))
        other.setblocking(False)
        with pytest.raises(BlockingIOError):
            other.accept()  # not so much as a connection

    # The public files can be reached, which shows that the attempts themselves work.
    assert {"fetch", "xhr", "nested fetch", "nested xhr", "nested import"} <= set(report.pop("runtime"))
    assert report.pop("origin") == "null"
    assert report == {name: [] for name in report}
    assert len(report) == 7

    *earlier, start = tab.page.evaluate("sent")
    assert not any(server.token in each for each in earlier)
    assert set(json.loads(start)) == {
        "folders",
        "keepsLarge",
        "args",
        "type",
        "files",
        "entry",
        "ticket",
        "runUrl",
        "signatures",
        "stage",
    }
    assert server.token not in start
    for frame in tab.page.locator("iframe").all():
        assert frame.get_attribute("sandbox") == "allow-scripts"
        assert server.token not in frame.get_attribute("src")


@pytest.mark.parametrize(
    ("misdeed", "reason"),
    [
        (
            "send(type='drawing', width=5000, height=1, numbers=js.Float64Array.new(0), colors=[], texts=[])",
            "invalid size",
        ),
        ("for _ in range(30_000): send(type='booting')", "messages a second"),
    ],
    ids=["oversized", "flood"],
)
def test_a_script_that_abuses_its_line_to_the_page_is_ended(tab, misdeed, reason):
    assert reason in tab.run(f"{TAKE_THE_PORT}\n{misdeed}\ndef update(): pass", ending="failed")
