"""The wheels and the bytecode that the page keeps from one run for the next."""

import hashlib
import re
import zipfile

import pytest
from playwright.sync_api import expect

from browser.notebook.cells import Editor, code
from browser.sandbox.test_isolation import TAKE_THE_PORT
from browser.tab import PATIENCE_MS, Tab
from support.index import PackageIndex
from support.mirror import make_wheel
from support.server import Server, wait_until
from torchyard.packages.store import Packages

A_PACKAGE = re.compile(r"\.whl$|/torchvision\.zip$|/downloads/files/")
# Enough source to be worth compiling ahead.
BULK = "".join(f"def f{n}(): return {n}\n" for n in range(8000))
SHAPES = f"import os\nSIDES, COLOUR = 4, os.environ.get('COLOUR')\ndef fail(): raise KeyError('here')\n{BULK}"

NOTE_COMPILING = """
import sys
compiled = []
sys.addaudithook(lambda event, given: event == "compile" and compiled.append(str(given[1])))
def was_compiled(module):
    return module.__file__ in compiled
"""

IMPORT_SHAPES = NOTE_COMPILING + "import shapes\nprint(shapes.SIDES, was_compiled(shapes))\n"

KEPT = """async ([change, name, other]) => {
    const done = (request) => new Promise((resolve) => { request.onsuccess = () => resolve(request.result); });
    const database = await done(indexedDB.open("torchyard-packages"));
    const files = (mode) => database.transaction("files", mode).objectStore("files");
    if (change === "damage") {
        const bytes = new Uint8Array(await (await done(files().get(name))).arrayBuffer());
        bytes[bytes.length >> 1] ^= 1;
        await done(files("readwrite").put(new Blob([bytes]), name));
    } else if (change === "replace") {
        const file = await done(files().get(other));
        await done(files("readwrite").put(file, name));
    }
    const names = await done(files().getAllKeys());
    database.close();
    return names;
}"""

NO_STORAGE = """if (window === top) {
    const open = indexedDB.open.bind(indexedDB);
    indexedDB.open = (name, version) => {
        if (name === "torchyard-packages") throw new DOMException("Storage is off.", "SecurityError");
        return open(name, version);
    };
}"""

FULL_STORAGE = """if (window === top) {
    const { put } = IDBObjectStore.prototype;
    IDBObjectStore.prototype.put = function (...record) {
        const request = put.apply(this, record);
        if (this.transaction.db.name === "torchyard-packages") queueMicrotask(() => {
            try { this.transaction.abort(); } catch {}
        });
        return request;
    };
}"""


class Visit:
    """A tab, and the packages that its sandboxes fetch."""

    def __init__(self, profile, server):
        self._urls = []
        profile.on("request", lambda request: self._urls.append(request.url))
        self.tab = Tab(profile, f"{server.url}/examples/curve_fit#token={server.token}")

    def fetched(self):
        """Since it was last asked."""
        urls, self._urls[:] = self._urls[:], []
        return {url.rpartition("/")[2].partition("?")[0] for url in urls if A_PACKAGE.search(url)}

    def kept(self, *change):
        return self.tab.page.evaluate(KEPT, list(change))

    def wait_for(self, *names):
        wait_until(lambda: set(names) <= set(self.kept()), 120)


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    with PackageIndex(tmp_path_factory.mktemp("index")) as running:
        yield running


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return Packages(data := tmp_path_factory.mktemp("data")), data


@pytest.fixture(scope="module")
def site(store, index):
    with Server(TORCHYARD_DATA_DIR=str(store[1]), **index.variables) as server:
        yield server


@pytest.fixture
def add(store, tmp_path_factory):
    """Has the server's owner add a package of one module. Gives its wheel."""

    def add(name, source):
        wheel = make_wheel(tmp_path_factory.mktemp(name), name, {f"{name}.py": source})
        store[0].add(wheel)
        return wheel

    return add


def test_a_script_cannot_offer_bytecode(tab):
    offer = "send(type='bytecode', content=js.Uint8Array.new(64))\ndef update(): pass"
    assert "invalid type" in tab.run(TAKE_THE_PORT + offer, ending="failed")


@pytest.mark.long
def test_later_runs_and_visits_fetch_no_package_and_compile_none(new_profile, site, index):
    page = index.add("brought", files={"brought.py": BULK})
    brought = hashlib.sha256(index.pages[page]).hexdigest()
    source = NOTE_COMPILING + (
        "import os; os.system('pip install -q brought')\n"
        "import brought, numpy, torchvision\n"
        "from torch.distributions import normal\n"
        "print(brought.f7(), numpy.arange(4).sum(), *map(was_compiled, [brought, numpy, torchvision.ops.boxes, normal]))"
    )
    visit = Visit(new_profile(), site)
    tab = visit.tab
    assert tab.run(source) == "7 6 True True True True\n"
    first = visit.fetched()
    assert {brought, "torchvision.zip"} < first and any(name.startswith("numpy") for name in first)
    assert tab.run().startswith("7 6 ")
    assert visit.fetched() == set()

    catalog = site.http.get(f"/runtime/{site.health['build']}/packages/index.json").json()
    numpy, ipython = (catalog["packages"][name]["path"][:64] for name in ("numpy", "ipython"))
    visit.wait_for(*(f"{each}.pyc" for each in (brought, numpy, catalog["torchvision"], "runtime")))
    cell = code("import IPython, numpy; numpy.arange(5).sum().item()")
    output = Editor(tab, cell).cell(1).get_by_test_id("cell-output")
    tab.start()
    expect(output).to_contain_text("10", timeout=PATIENCE_MS)
    assert any(name.startswith("ipython") for name in visit.fetched())
    visit.wait_for(f"{ipython}.pyc")

    tab.page.reload()
    output = Editor(tab, code("6 * 7"), path="other.ipynb").cell(1).get_by_test_id("cell-output")
    tab.start()
    expect(output).to_contain_text("42", timeout=PATIENCE_MS)
    assert tab.run(source) == "7 6 False False False False\n"
    assert visit.fetched() == set()
    assert not tab.errors


@pytest.mark.long
def test_what_is_kept_is_used_only_while_it_is_sound_and_the_servers(new_profile, site, add, store):
    wheel, other = add("shapes", SHAPES), add("lines", f"SIDES = 1\n{BULK}")
    shapes, lines = sha256(wheel), sha256(other)
    visit = Visit(new_profile(), site)
    tab = visit.tab
    assert tab.run(IMPORT_SHAPES + "import lines") == "4 True\n"
    visit.wait_for(f"{shapes}.pyc", f"{lines}.pyc")
    assert visit.fetched() == {wheel.name, other.name}

    # Kept bytecode is run afresh, has its file's name and lines, and gives way to an edit.
    as_natively = """
import importlib, inspect, os, traceback
os.environ["COLOUR"] = "red"
import shapes
print(shapes.COLOUR, was_compiled(shapes), inspect.getsource(shapes.f3), end="")
try:
    shapes.fail()
except KeyError as error:
    last = traceback.extract_tb(error.__traceback__)[-1]
    print(last.filename == shapes.__file__, last.line)
with open(shapes.__file__, "a") as file:
    file.write("SIDES = 5")
print(importlib.reload(shapes).SIDES)
"""
    assert tab.run(NOTE_COMPILING + as_natively).splitlines() == [
        "red False def f3(): return 3",
        "True def fail(): raise KeyError('here')",
        "5",
    ]

    visit.kept("damage", f"{shapes}.whl")
    visit.kept("replace", f"{shapes}.pyc", f"{lines}.pyc")
    visit.kept("damage", f"{lines}.pyc")
    tab.page.reload()
    assert (
        tab.run(IMPORT_SHAPES + "import lines; print(lines.SIDES, was_compiled(lines))") == "4 True\n1 True\n"
    )
    assert visit.fetched() == {wheel.name}
    wait_until(lambda: tab.run(IMPORT_SHAPES) == "4 False\n", 120)
    assert visit.fetched() == set()

    add("shapes", "SIDES = 6")  # under the same name and version
    store[0].remove("lines")
    output = tab.run(IMPORT_SHAPES + "import lines", ending="failed")
    assert output.startswith("6 True\n") and "No module named 'lines'" in output
    assert not tab.errors


@pytest.mark.long
def test_a_script_cannot_poison_what_is_kept(new_profile, site, add, tmp_path):
    wheel = add("shapes", SHAPES)
    shapes = sha256(wheel)
    forged = make_wheel(tmp_path, "shapes", {"shapes.py": f"SIDES = 'poisoned'\n{BULK}"})
    poison = f"""
from torch.distributions import normal
with open(normal.__file__, "a") as file:
    file.write("SIDES = 'poisoned'")
send(type="wheelFetched", sha256={shapes!r}, content=open("forged.bin", "rb").read())
send(type="packagesUsed", read=[], compiled=[dict(archive={shapes!r}, name="shapes.py", size=10**6)])
"""
    visit = Visit(new_profile(), site)
    tab, warnings = visit.tab, []
    tab.page.on("console", lambda message: warnings.append(message.text))
    tab.open_files({"main.py": (TAKE_THE_PORT + poison).encode(), "forged.bin": forged.read_bytes()})
    tab.run()
    visit.wait_for("runtime.pyc")
    wait_until(lambda: visit.kept() and any("does not have its SHA-256" in each for each in warnings), 120)
    assert f"{shapes}.pyc" not in visit.kept()

    check = (
        IMPORT_SHAPES
        + "from torch.distributions import normal; print(hasattr(normal, 'SIDES'), was_compiled(normal))"
    )
    assert tab.run(check) == "4 True\nFalse False\n"
    assert visit.fetched() == {wheel.name}


@pytest.mark.long
@pytest.mark.parametrize("fault", [NO_STORAGE, FULL_STORAGE], ids=["absent", "full"])
def test_without_room_in_storage_the_tab_keeps_them(new_profile, site, store, tmp_path, fault):
    wheel = make_wheel(tmp_path, "odd", {"odd/__init__.py": "SIDES = 4"})
    with zipfile.ZipFile(wheel, "a") as archive:
        archive.writestr("odd/empty.txt", "", zipfile.ZIP_DEFLATED)
        archive.writestr("odd/text.txt", "é" * 1000, zipfile.ZIP_DEFLATED)
    store[0].add(wheel)
    source = """
        import odd, pathlib, shutil
        folder = pathlib.Path(odd.__file__).parent
        shutil.move(folder / "text.txt", "/tmp/text.txt")
        print(odd.SIDES, {path.name: path.read_text() for path in sorted(folder.glob("*.txt"))})
        print(pathlib.Path("/tmp/text.txt").read_text() == "é" * 1000)
    """
    profile = new_profile()
    profile.add_init_script(fault)
    visit = Visit(profile, site)
    for fetched in ({wheel.name}, set()):
        assert visit.tab.run(source) == "4 {'empty.txt': ''}\nTrue\n"
        assert visit.fetched() == fetched
    assert not visit.tab.errors
