"""The browser's packages: the routes, the mirror behind them, and `torchyard packages`."""

import asyncio
import hashlib
import io
import json
import os
import shutil
import sys
import tarfile
import zipfile
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import httpx
import pytest
from fastapi import FastAPI

from support.mirror import make_wheel
from support.server import ROOT, wait_until
from torchyard import assets
from torchyard.assets.build import Build, File
from torchyard.db import StoreError
from torchyard.http.handlers import answer_errors_with_problems
from torchyard.packages import routes
from torchyard.packages.store import PYODIDE_VERSION, Packages
from torchyard.packages.wheels import PLATFORM, read_wheel


def test_the_distribution_is_that_of_the_pyodide_we_ship():
    package = json.loads((ROOT / "web/package.json").read_text())
    assert {**package.get("dependencies", {}), **package.get("devDependencies", {})}[
        "pyodide"
    ] == PYODIDE_VERSION


def test_the_sandbox_gets_the_index_and_numpy_with_no_token_and_no_mirror(server):
    def get(path, build=server.health["build"]):
        return server.http.get(
            f"/runtime/{build}/packages/{path}", headers={"Origin": "null", "Authorization": ""}
        )

    index = get("index.json").json()
    assert (index["imports"]["sklearn"], index["imports"]["PIL"]) == ("scikit-learn", "pillow")
    assert all(set(each["depends"]) <= index["packages"].keys() for each in index["packages"].values())
    numpy = get(path := index["packages"]["numpy"]["path"])
    assert numpy.headers["access-control-allow-origin"] == "null"
    assert hashlib.sha256(numpy.content).hexdigest() == path.partition("/")[0]
    vision = server.http.get(f"/runtime/{server.health['build']}/torchvision.zip")
    assert hashlib.sha256(vision.content).hexdigest() == index["torchvision"]
    runtime = server.http.get(f"/runtime/{server.health['build']}/python.zip").content
    assert not [name for name in zipfile.ZipFile(io.BytesIO(runtime)).namelist() if name.startswith("numpy")]

    unreachable = get(index["packages"]["pandas"]["path"])
    assert (unreachable.status_code, unreachable.headers["access-control-allow-origin"]) == (502, "null")
    assert "could not download pandas" in unreachable.json()["detail"]
    assert [get(wrong).status_code for wrong in ("0/numpy.whl", "%2e%2e/token")] == [404, 404]
    assert get("index.json", "0" * 16).json()["type"].endswith("stale-build")


@pytest.fixture
def distribution(mirror, tmp_path, monkeypatch):
    """The routes over a lock file of one package, which is on the mirror."""
    wheel = make_wheel(mirror.folder, "plots")
    entry = {"version": "1.0", "file_name": wheel.name, "imports": ["plots"], "depends": ["NumPy"]}
    entry |= {"install_dir": "site", "sha256": hashlib.sha256(wheel.read_bytes()).hexdigest()}
    (tmp_path / "pyodide").mkdir()
    (tmp_path / "pyodide/pyodide-lock.json").write_text(json.dumps({"packages": {"plots": entry}}))
    monkeypatch.setattr(assets, "RUNTIME", tmp_path)
    app = FastAPI()
    app.include_router(routes.router)
    answer_errors_with_problems(app, {})
    build = SimpleNamespace(name="b", runtime={"torchvision.zip": File("torchvision.zip", b"")})
    app.state.services = {Build: build, Packages: Packages(tmp_path, mirror.url)}

    async def get(path):
        async with httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://app") as client:
            return await client.get(f"/runtime/b/packages/{path}")

    described = asyncio.run(get("index.json")).json()["packages"]["plots"]
    assert described["depends"] == ["numpy"]
    return wheel, lambda: asyncio.run(get(described["path"]))


def test_a_package_is_downloaded_once_however_many_ask(distribution, mirror):
    wheel, get = distribution
    mirror.gate.clear()
    with ThreadPoolExecutor() as pool:
        waiting = [pool.submit(get) for _ in range(3)]
        wait_until(lambda: mirror.requests)
        mirror.gate.set()
    assert {each.result().content for each in waiting} == {get().content} == {wheel.read_bytes()}
    assert mirror.requests == [f"/{wheel.name}"]


def test_a_file_with_another_hash_than_the_locks_is_neither_served_nor_kept(distribution):
    wheel, get = distribution
    genuine = wheel.read_bytes()
    wheel.write_bytes(genuine + b"more")
    refusal = get()
    assert (refusal.status_code, "wrong checksum" in refusal.json()["detail"]) == (502, True)
    wheel.write_bytes(genuine)
    assert get().content == genuine


def test_a_running_server_offers_what_is_added_until_it_is_removed(server, command, tmp_path):
    def manage(*args):
        return command("packages", *args, TORCHYARD_DATA_DIR=os.environ["TORCHYARD_DATA_DIR"])

    def get(path):
        return server.http.get(f"/runtime/{server.health['build']}/packages/{path}")

    files = {"gadgets/__init__.py": "", "gizmo.py": "", "docs/notes.txt": ""}
    needs = ["NumPy>=1", "torch", "absent-one", "pywin32; sys_platform == 'win32'", "pytest; extra == 'test'"]
    manage("add", "--no-compile", make_wheel(tmp_path, "My_Gadgets", files))
    old = get("index.json").json()["packages"]["my-gadgets"]["path"]
    wheel = make_wheel(tmp_path, "My_Gadgets", files, needs, version="2.0")
    assert "it needs absent-one, which the browser lacks" in manage("add", "--no-compile", wheel).stderr
    index = get("index.json").json()
    added = index["packages"]["my-gadgets"]
    assert [name for name, package in index["imports"].items() if package == "my-gadgets"] == [
        "gadgets",
        "gizmo",
    ]
    assert (added["version"], added["depends"], added["source"]) == ("2.0", ["numpy"], "added")
    assert (get(added["path"]).content, get(old).status_code) == (wheel.read_bytes(), 404)
    assert ["my-gadgets", "2.0", "added"] in [line.split() for line in manage("list").stdout.splitlines()]
    manage("remove", "my_gadgets")
    assert "gizmo" not in get("index.json").json()["imports"]
    assert get(added["path"]).status_code == 404


def test_a_wheel_that_the_browser_cannot_use_is_refused(tmp_path):
    (tmp_path / "broken-1.0-py3-none-any.whl").write_text("garbage")
    for wheel, message in (
        (
            make_wheel(tmp_path, "native", tag="cp314-cp314-manylinux_2_28_x86_64"),
            "another Python or platform",
        ),
        (make_wheel(tmp_path, "old", tag=f"cp312-cp312-{PLATFORM}"), "another Python or platform"),
        (make_wheel(tmp_path, "escaping", {"../outside.py": ""}), "outside the package's folder"),
        (make_wheel(tmp_path, "shadow", {"torch/__init__.py": ""}), "would replace torch"),
        (make_wheel(tmp_path, "vague", requires=["what ever"]), "is damaged"),
        (tmp_path / "broken-1.0-py3-none-any.whl", "is damaged"),
        (tmp_path / "unnamed.whl", "is not named as a wheel is"),
    ):
        with pytest.raises(StoreError, match=message):
            Packages(tmp_path / "data").add(wheel)
    assert Packages(tmp_path / "data").added() == []
    compiled = make_wheel(
        tmp_path, "fast", {"fast.cpython-314-wasm32-emscripten.so": ""}, tag=f"cp314-cp314-{PLATFORM}"
    )
    assert read_wheel(compiled).imports == ["fast"]


def test_a_package_can_be_added_by_name(command, tmp_path):
    make_wheel(tmp_path, "by-name")
    only_here = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(tmp_path), "PIP_CONFIG_FILE": os.devnull}
    assert "Added by-name 1.0" in command("packages", "add", "by-name", "--no-compile", **only_here).stdout
    assert "Finding a wheel of other" in command("packages", "add", "other", status=1, **only_here).stderr
    assert "There is no file or folder gone.whl" in command("packages", "add", "gone.whl", status=1).stderr
    assert "Those are: by-name" in command("packages", "remove", "numpy", status=1).stderr


def test_a_source_package_goes_through_pyodide_build(command, tmp_path):
    """A real build downloads a toolchain, so this shows only what we ask of the tool and do with its result."""
    built = make_wheel(tmp_path, "from-source", tag=f"cp314-cp314-{PLATFORM}")
    (tmp_path / "bin").mkdir()
    building = f'ls "$4/setup.py" && mkdir "$3" && cp {built} "$3"'
    tool = f'#!/bin/sh\necho "$1 $2" >> {tmp_path}/log\n[ "$1" != build ] || {{ {building}; }}'
    (tmp_path / "bin/pyodide").write_text(tool)
    (tmp_path / "bin/pyodide").chmod(0o700)
    (tmp_path / "project").mkdir()
    path = f"{tmp_path}/bin:{os.environ['PATH']}"
    assert (
        "neither pyproject.toml nor setup.py"
        in command("packages", "add", "project", status=1, PATH=path).stderr
    )
    (tmp_path / "project/setup.py").touch()
    with tarfile.open(tmp_path / "project.tar.gz", "w:gz") as archive:
        archive.add(tmp_path / "project", "project-1.0")
    assert "Added from-source 1.0" in command("packages", "add", "project.tar.gz", PATH=path).stdout
    assert (tmp_path / "log").read_text().splitlines() == [
        "xbuildenv install",
        "build --outdir",
        "py-compile --silent",
    ]


def test_without_pyodide_build_a_wheel_is_added_as_it_is(command, tmp_path):
    if shutil.which("pyodide", path=os.path.dirname(sys.executable)):
        pytest.skip("pyodide-build is installed")
    wheel = make_wheel(tmp_path, "plain")
    assert "needs pyodide-build" in command("packages", "add", wheel, "--compile", status=1, PATH="").stderr
    assert wheel.name in command("packages", "add", wheel, PATH="").stdout


@pytest.mark.skipif(not shutil.which("pyodide"), reason="needs pyodide-build, on Python 3.14")
def test_pyodide_build_compiles_a_wheel(command, tmp_path):
    command("packages", "add", make_wheel(tmp_path, "quick"), "--compile")
    packages = Packages(tmp_path / "data-dir")
    (package,) = packages.added()
    assert (package.file, package.imports) == ("quick-1.0-cp314-none-any.whl", ["quick"])
    assert "quick/__init__.pyc" in zipfile.ZipFile(packages.path("added", package)).namelist()
