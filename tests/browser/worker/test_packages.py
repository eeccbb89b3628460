"""Packages load on import, from a loopback mirror that stands in for Pyodide's distribution."""

import hashlib
import json
import sys
import zipfile

import pytest
from playwright.sync_api import expect

from browser.tab import PATIENCE_MS, Tab
from support.mirror import Mirror, make_wheel
from support.server import Server

SERVE_WITH_LOCK = """
import pathlib, sys
from torchyard.cli import main
from torchyard.packages import store as packages
lock = packages._distribution(pathlib.Path(sys.argv.pop(1)))
packages._distribution = lambda path: lock
main()
"""

SHAPES = """
import corners
try:
    import heavy
except ImportError:
    heavy = None
def weigh():
    import heavy
    return heavy.VERSION
"""

# Only what the backend needs in order to be imported. tests/client/stage/test_figures.py has real Matplotlib.
MATPLOTLIB = {
    "matplotlib/__init__.py": "",
    "matplotlib/_pylab_helpers.py": "class Gcf: get_all_fig_managers = list",
    "matplotlib/backend_bases.py": "FigureManagerBase = object",
    "matplotlib/backends/backend_agg.py": "FigureCanvasAgg = object",
}


@pytest.fixture(scope="module")
def mirror(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mirror")
    with zipfile.ZipFile(folder / "libedges.zip", "w") as archive:
        archive.writestr("libedges.so", "edges")
    corners = {"corners.py": "COUNT = 4", "corners-1.0.data/purelib/sides.py": "COUNT = 3"}
    files = {
        "py-shapes": (make_wheel(folder, "py-shapes", {"shapes.py": SHAPES}), ["shapes"], ["corners"]),
        "corners": (make_wheel(folder, "corners", corners), ["corners"], ["libedges", "py-shapes"]),
        "libedges": (folder / "libedges.zip", [], []),
        "matplotlib": (make_wheel(folder, "matplotlib", MATPLOTLIB), ["matplotlib"], []),
        **{name: (make_wheel(folder, name), [name], []) for name in ("heavy", "unused", "tampered")},
    }
    lock = {
        name: {
            "version": "1.0",
            "file_name": path.name,
            "sha256": hashlib.sha256(path.read_bytes()).hexdigest(),
            "imports": imports,
            "depends": depends,
            "install_dir": "site" if imports else "dynlib",
        }
        for name, (path, imports, depends) in files.items()
    }
    (folder / "lock.json").write_text(json.dumps({"packages": lock}))
    make_wheel(folder, "tampered", {"tampered.py": "print('changed')"})
    with Mirror(folder) as running:
        yield running


@pytest.fixture(scope="module")
def address(mirror):
    command = (sys.executable, "-P", "-c", SERVE_WITH_LOCK, str(mirror.folder / "lock.json"))
    with Server(command=command, TORCHYARD_PACKAGE_MIRROR=mirror.url) as server:
        yield f"{server.url}/examples/curve_fit#token={server.token}"


@pytest.mark.long
def test_imports_load_what_they_need_even_without_jspi(new_profile, address, mirror):
    source = """
        import importlib.metadata, importlib.util, os
        import helper
        print(bool(importlib.util.find_spec("unused")), importlib.util.find_spec("absent"))
        shapes = helper.later()
        import sides
        print(shapes.corners.COUNT, sides.COUNT, importlib.metadata.version("py-shapes"))
        folders = os.environ["LD_LIBRARY_PATH"].split(":")
        print(any(os.path.exists(f"{folder}/libedges.so") for folder in folders))
        print(shapes.heavy, shapes.weigh())

        import torch
        print(torch.ones(2).numpy().sum())
        for action in (lambda: __import__("tampered"), input):
            try:
                action()
            except (ImportError, EOFError) as error:
                print(error)
        import absent
    """
    tab = Tab(new_profile(jspi=False), address)
    mirror.gate.clear()
    tab.start(source, helper="def later():\n    import shapes\n    return shapes\n")
    expect(tab.page.get_by_test_id("status")).to_have_text("Downloading py-shapes", timeout=PATIENCE_MS)
    mirror.gate.set()
    *lines, tampered, no_input, traceback = tab.wait_for_end("failed").split("\n", 7)
    assert lines == ["True None", "4 3 1.0", "True", "None 1.0", "2.0"]
    assert tampered.startswith("Could not load tampered. The server could not download tampered 1.0")
    assert no_input.startswith("input() needs a browser that can pause Python")
    assert "No module named 'absent'" in traceback
    assert "`%pip install PACKAGE`" in traceback
    assert not any("unused" in path for path in mirror.requests)


@pytest.mark.long
def test_figures_appear_in_the_page_and_are_redrawn_in_place(new_profile, address):
    source = """
        import importlib, os
        import matplotlib
        from torchyard_client.files.png import encode_png

        backend = importlib.import_module(os.environ["MPLBACKEND"].removeprefix("module://"))
        def show(number, width, title):
            png = encode_png(bytes(width * 20), width, 20, 1)
            backend.screen.display.show_figure(number, png, width / 2, title)

        show(0, 100, "first")
        show(1, 4000, "<b>wide</b>")
        show(0, 200, "redrawn")
        input()
        for number in range(2, 60):
            show(number, 10, str(number))
        input()
        show(0, 5000, "too large")
    """
    tab = Tab(new_profile(), address)
    tab.start(source)
    figures, prompt = tab.page.get_by_test_id("figure"), tab.page.get_by_test_id("prompt")
    prompt.wait_for()
    describe = "images => images.map((image) => [image.alt, image.naturalWidth])"
    expect(figures.first).to_have_js_property("naturalWidth", 200)
    expect(figures.last).to_have_js_property("naturalWidth", 4000)
    assert figures.evaluate_all(describe) == [["redrawn", 200], ["<b>wide</b>", 4000]]
    assert figures.first.bounding_box()["width"] == 100
    assert figures.last.bounding_box()["width"] < 900

    prompt.press("Enter")
    expect(figures.last).to_have_attribute("alt", "59")
    expect(figures).to_have_count(50)
    expect(figures.last).to_be_in_viewport()
    prompt.press("Enter")
    assert "a message with an invalid size" in tab.wait_for_end("failed")
