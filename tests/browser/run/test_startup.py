"""Bytecode, snapshots, what a visit fetches, and the signatures that one run leaves for the next."""

import json
import re
import time

import pytest
from playwright.sync_api import expect

from browser.sandbox.test_isolation import TAKE_THE_PORT
from browser.tab import Tab
from support import models
from support.server import wait_until

# Pyodide's own account of how it started.
RESTORED = "import pyodide_js; print('restored', hasattr(pyodide_js._api.config, '_loadSnapshot'))\n"
SUM = "import torch; print(torch.arange(4).sum().item())\n"

STATE = """
import json, logging, msgpack, multiprocessing, os, random, tempfile, time, torch, uuid
before = time.monotonic()
time.sleep(0.05)
print(json.dumps({
    "chance": [
        random.random(), os.urandom(8).hex(), str(uuid.uuid4()), tempfile.mktemp(), torch.rand(4).tolist(),
        torch.initial_seed(), multiprocessing.current_process().authkey.hex(),
    ],
    "now": time.time(),
    "slept": time.monotonic() - before,
    "logging": logging.makeLogRecord({}).relativeCreated / 1000 / time.monotonic(),
    "packer": msgpack.Packer.__module__,
    "marked": hasattr(torch, "mark") or os.path.exists("/lib/torchyard/mark"),
}))
torch.mark = open("/lib/torchyard/mark", "w")
random.seed(0)
"""

# Of what the boot imported: how many bytes of source there are, and which of it had to be compiled.
COMPILED = """
import json, os, sys
specs = [getattr(module, "__spec__", None) for module in list(sys.modules.values())]
specs = [spec for spec in specs if spec and spec.cached and spec.origin.startswith("/lib/")]
sizes = {spec.origin: os.path.getsize(spec.origin) for spec in specs}
compiled = {spec.origin: sizes[spec.origin] for spec in specs if not os.path.exists(spec.cached)}
print(json.dumps([sum(sizes.values()), compiled]))
"""

SOURCES = """
import colorsys, inspect, json, os, torch, traceback
print(colorsys.rgb_to_hsv(1, 0, 0), *(inspect.getsource(each).split("(")[0] for each in (os.path.join, torch.nn.Tanh)))
try:
    json.loads("{")
except ValueError as error:
    frame = traceback.extract_tb(error.__traceback__)[1]
    print(frame.filename, frame.line)
"""

CHANGE_KEPT = """async ([slot, change]) => {
    const done = (request) => new Promise((resolve) => { request.onsuccess = () => resolve(request.result); });
    if (!(await indexedDB.databases()).some(({ name }) => name === "torchyard-startup")) return null;
    const database = await done(indexedDB.open("torchyard-startup"));
    const slots = database.transaction("slots", "readwrite").objectStore("slots");
    const record = await done(slots.get(slot));
    if (record && change) {
        if (change === "key") record.key = "another build";
        if (change === "snapshot") record.value.snapshot = new Blob([new Uint8Array(4096)]);
        await done(slots.put(record, slot));
        await new Promise((resolve) => { slots.transaction.oncomplete = resolve; });
    }
    database.close();
    return record?.key ?? null;
}"""

NO_STORAGE = """if (window === top) {
    const open = indexedDB.open.bind(indexedDB);
    indexedDB.open = (name, version) => {
        if (name === "torchyard-startup") throw new DOMException("Storage is off.", "SecurityError");
        return open(name, version);
    };
}"""

FETCHED = """() => performance.getEntries()
    .filter((entry) => "transferSize" in entry).reduce((sum, entry) => sum + entry.transferSize, 0)"""


def kept(tab, slot, change=None):
    """The key of what the page keeps in a slot, after a change to it."""
    return tab.page.evaluate(CHANGE_KEPT, [slot, change])


def run_restored(tab, source):
    """A first visit's first run does not wait for a snapshot, and may leave no time to make one."""
    return wait_until(lambda: tab.run(RESTORED + source).partition("restored True\n")[2], 120)


def first_step_trips(output):
    return models.trips_in(output)[0]


@pytest.fixture
def address(server):
    return f"{server.url}/examples/curve_fit#token={server.token}"


def test_each_restored_run_has_fresh_chance_right_clocks_and_nothing_of_the_last(tab):
    reports = []
    for _ in range(2):
        began = time.time()
        reports.append(report := json.loads(run_restored(tab, STATE)))
        assert began <= report["now"] <= time.time()
        assert 0.05 <= report["slept"] <= time.time() - began
        assert 0 <= report["logging"] <= 1
        assert report["packer"] == "msgpack._cmsgpack"
        assert not report["marked"]
    assert all(first != second for first, second in zip(*(r["chance"] for r in reports), strict=True))


def test_a_script_cannot_offer_a_snapshot(tab):
    offer = "send(type='snapshot', memory=js.ArrayBuffer.new(4096))\ndef update(): pass"
    assert "invalid type" in tab.run(TAKE_THE_PORT + offer, ending="failed")
    assert run_restored(tab, SUM) == "6\n"


def test_a_boot_compiles_little_and_sources_are_still_there_to_read(tab):
    total, compiled = json.loads(tab.run(COMPILED))
    assert total > 5_000_000
    assert sum(compiled.values()) < 0.03 * total, f"Name these in web/scripts/bytecode.py: {compiled}"
    assert tab.run(SOURCES).splitlines() == [
        "(0.0, 1.0, 1) def join class Tanh",
        "/lib/python314.zip/json/__init__.py return _default_decoder.decode(s)",
    ]


@pytest.mark.long
def test_visits_fetch_little_and_what_is_kept_is_replaced_when_stale_or_damaged(new_profile, server):
    tab = Tab(new_profile(), f"{server.url}/#token={server.token}")
    tab.wait_for_output("loss")
    assert 3_000_000 < tab.page.evaluate(FETCHED) < 12_000_000
    tab.stop()
    key = wait_until(lambda: kept(tab, "runtime"))
    assert server.health["build"] in key

    requests = []
    tab.page.on("request", lambda request: requests.append(request.url))
    tab.page.goto(f"{server.url}/examples/curve_fit")
    expect(tab.editor).to_contain_text("Fit a curve")
    tab.start()
    tab.wait_for_output("loss")
    assert 0 < tab.page.evaluate(FETCHED) < 100_000
    assert not [url for url in requests if "/runtime/" in url]

    kept(tab, "runtime", "key")
    tab.page.reload()
    assert tab.run(RESTORED + SUM) == "restored False\n6\n"
    wait_until(lambda: kept(tab, "runtime") == key)
    assert tab.run(RESTORED + SUM) == "restored True\n6\n"

    kept(tab, "runtime", "snapshot")
    tab.page.reload()
    assert tab.run(RESTORED + SUM) == "restored False\n6\n"
    assert kept(tab, "runtime") is None
    assert not tab.errors


@pytest.mark.long
def test_without_storage_a_snapshot_still_serves_the_visit(new_profile, address):
    profile = new_profile()
    profile.add_init_script(NO_STORAGE)
    tab = Tab(profile, address)
    assert run_restored(tab, SUM) == "6\n"
    assert not tab.errors


@pytest.mark.long
def test_python_boots_plainly_where_no_snapshot_can_be_made(new_profile, address):
    def break_snapshots(route):
        source = route.fetch().text()
        assert "makeMemorySnapshot" in source
        route.fulfill(content_type="text/javascript", body=source.replace("makeMemorySnapshot", "missing"))

    profile = new_profile()
    profile.route("**/worker.js", break_snapshots)
    tab = Tab(profile, address)
    with tab.page.expect_console_message(lambda said: "without a snapshot" in said.text, timeout=60_000):
        assert tab.run(SUM) == "6\n"
    assert tab.run(RESTORED + SUM) == "restored False\n6\n"


@pytest.mark.long
def test_a_transformers_first_step_takes_few_trips_on_a_later_run_and_a_later_visit(tab):
    source = models.script("transformer", "AdamW")
    first = tab.run(source)
    assert first_step_trips(first) < 40
    later = tab.run()
    assert first_step_trips(later) < 5
    assert models.losses_in(later) == models.losses_in(first)

    tab.page.reload()
    assert first_step_trips(tab.run(source)) < 5


@pytest.mark.parametrize(
    ("size", "loop"),
    [(1013, "def update(): print('on')"), (1019, "while True: print('on', torch.ones(2).sum().item())")],
    ids=["frames", "plain"],
)
def test_a_stopped_run_leaves_its_signatures_too(tab, size, loop):
    learn = f"import time, torch\ntorch.ones({size}).cos().exp().log()\nprint(torch.yard.stats()['round_trips'])\n"
    tab.start(f"{learn}end = time.monotonic() + 0.3\nwhile time.monotonic() < end: pass\n{loop}")
    tab.page.wait_for_function(
        "(log) => log.textContent.split('on').length > 3", arg=tab.console.element_handle()
    )
    tab.stop()
    assert int(tab.run(learn)) <= 1


@pytest.mark.long
def test_signatures_that_a_script_has_spoilt_fail_one_run_at_most(tab):
    spoil = """
        import torch
        from torchyard_client.core import signature_cache
        torch.arange(4).sum()
        for name in list(signature_cache._answers):
            signature_cache.remember(name, ["nonsense"])
    """
    tab.run(spoil)
    tab.start(SUM)
    expect(tab.console).to_contain_text(re.compile("^6|Run again"))
    assert tab.run(SUM) == "6\n"

    oversized = "send(type='learned', signatures=js.Uint8Array.new(5_000_001))\ndef update(): pass"
    assert "invalid list of signatures" in tab.run(TAKE_THE_PORT + oversized, ending="failed")
