"""Which wheels the server chooses for the browser, from a loopback index and a mirror of Pyodide's."""

import hashlib
import io
import json
import re
import zipfile

import pytest

from support.index import LINUX, PackageIndex
from support.mirror import make_wheel
from support.server import ROOT
from torchyard import assets
from torchyard.accounts.people import VISITOR_PREFIX, Person
from torchyard.packages import candidates, libraries, planner, targets, wheels
from torchyard.packages.planner import Planner
from torchyard.packages.store import Packages
from torchyard.packages.wanted import Wanted

TORCH = {"torch": {"version": "2.13.0+cpu", "fixed": True}}


class Yard:
    def __init__(self, folder, index, monkeypatch):
        self.folder, self.index, self._lock = folder, index, {}
        for name, value in index.variables.items():
            monkeypatch.setenv(name, value)
        (folder / "pyodide").mkdir()
        (folder / "bundled").mkdir()
        make_wheel(folder / "bundled", "numpy", version="2.6.0rc1")
        make_wheel(folder / "bundled", "ipython", version="9.0", requires=["jedi"])
        monkeypatch.setattr(assets, "RUNTIME", folder)
        monkeypatch.setattr(assets, "BROWSER_WHEELS", folder / "bundled")
        self.restart()

    def restart(self, mirror=None):
        (self.folder / "pyodide/pyodide-lock.json").write_text(json.dumps({"packages": self._lock}))
        self.store = Packages(self.folder / "data", mirror or f"{self.index.url}/cdn/")
        self._planner = Planner(self.folder / "data", targets.BROWSER, self.store)

    def add_to_pyodide(self, name, version, depends=(), tag=f"cp314-cp314-{targets.PLATFORM}"):
        path = make_wheel(self.folder / "pyodide", name, None, depends, version, tag)
        self.index.pages[f"/cdn/{path.name}"] = path.read_bytes()
        self._lock[name] = {
            "version": version,
            "file_name": path.name,
            "sha256": hashlib.sha256(path.read_bytes()).hexdigest(),
            "imports": [name],
            "depends": [re.match(r"\w+", each)[0] for each in depends],
            "install_dir": "site",
        }
        self.restart()
        return f"/cdn/{path.name}"

    def state(self, *requirements, person="owner", installed=(), **options):
        wanted = {"requirements": list(requirements), "installed": TORCH | dict(installed), **options}
        job = self._planner.start(Wanted.model_validate(wanted), Person(person))
        assert job.ended.wait(60)
        return job.state

    def plan(self, *requirements, **options):
        return self.state(*requirements, **options)["plan"]

    def chosen(self, *requirements, **options):
        plan = self.plan(*requirements, **options)
        assert not plan["errors"]
        return " ".join(f"{wheel['name']}-{wheel['version']}" for wheel in plan["wheels"])

    def error(self, requirement, **options):
        plan = self.plan(requirement, **options)
        assert not plan["wheels"]
        return plan["errors"][requirement]


@pytest.fixture
def yard(tmp_path, monkeypatch, request):
    with PackageIndex(tmp_path, as_json=getattr(request, "param", "html") == "json") as index:
        yield Yard(tmp_path, index, monkeypatch)


def test_what_we_state_of_the_browser_and_of_the_tested_versions_is_so():
    lock = json.loads((assets.RUNTIME / "pyodide/pyodide-lock.json").read_text())
    assert lock["info"]["python"] == targets.BROWSER.markers["python_full_version"]
    pins = "".join((ROOT / "requirements" / name).read_text() for name in ("serve.txt", "test.txt"))
    pinned = set(pins.lower().replace("_", "-").split())
    assert {f"{name}=={version}" for name, version in libraries.TESTED.items()} <= pinned
    assert set(libraries.IMPORTS.values()) <= libraries.TESTED.keys()


@pytest.mark.parametrize("yard", ["html", "json"], indirect=True)
def test_a_release_is_chosen_as_pip_would_for_the_browser(yard):
    add = yard.index.add
    add("plot", "1.0")
    add("plot", "1.1", tag=f"cp314-cp314-{targets.PLATFORM}")
    add("plot", "1.1")
    add("plot", "1.2", yanked=True)
    add("plot", "1.3", python="<3.14")
    add("plot", "1.4", tag=LINUX)
    add("plot", "2.0b1")
    yard.index.add_file("plot", "plot-1.5.tar.gz")
    plan = yard.plan("Plot")
    assert [wheel["file"] for wheel in plan["wheels"]] == [f"plot-1.1-cp314-cp314-{targets.PLATFORM}.whl"]
    assert plan["warnings"] == ["plot 1.5 has no wheel for the browser, so 1.1 is used."]
    assert yard.chosen("plot<1.1") == "plot-1.0"
    assert yard.chosen("plot", constraints=["plot==1.0"]) == "plot-1.0"
    assert yard.chosen("plot", pre=True) == yard.chosen("plot>=2.0a1") == "plot-2.0b1"
    assert yard.plan("plot==1.2")["warnings"] == ["plot 1.2 has been yanked by its makers."]
    assert "The newest that have one are 1.0, 1.1, 2.0b1." in yard.error("plot==1.4")
    assert yard.chosen("plot; sys_platform == 'linux'") == ""


@pytest.mark.parametrize("yard", ["html", "json"], indirect=True)
def test_it_backtracks_on_metadata_alone_and_follows_markers_and_extras(yard):
    add = yard.index.add
    needs = ["web; sys_platform == 'emscripten'", "colorama; os_name == 'nt'", "fast[x]; extra == 'gpu'"]
    add("app", "1.0", ["core<2", *needs], with_metadata=True)
    add("app", "2.0", ["core>=2"], with_metadata=True)
    add("tool", "1.0", ["core<2", "app"])
    add("fast", "1.0", ["more; extra == 'x'"])
    for name, version in (("core", "1.0"), ("core", "2.0"), ("web", "1.0"), ("more", "1.0")):
        add(name, version)
    assert yard.chosen("app", "tool") == "app-1.0 core-1.0 tool-1.0 web-1.0"
    assert "app-2.0-py3-none-any.whl" not in yard.index.wheels_fetched()
    assert yard.chosen("app[GPU]", "core<2") == "app-1.0 core-1.0 fast-1.0 more-1.0 web-1.0"
    assert yard.chosen("app", no_deps=True) == "app-2.0"
    plan = yard.plan("tool", "app==2.0")
    assert "tool" in [wheel["name"] for wheel in plan["wheels"]]
    assert "app 2.0 needs core>=2" in plan["errors"]["app==2.0"]
    assert "tool 1.0 needs core<2" in plan["errors"]["app==2.0"]


def test_what_is_installed_stays_unless_it_must_go(yard):
    for version in ("1.0", "2.0"):
        yard.index.add("core", version)
    installed = {"core": {"version": "1.0"}, "user": {"version": "3", "requires": ["core<2"]}}
    assert yard.plan("core", installed=installed)["satisfied"] == ["core (1.0)"]
    assert not yard.index.seen
    assert yard.chosen("core", installed=installed, upgrade=True) == "core-2.0"
    assert yard.plan("core>1", installed=installed)["warnings"] == ["user 3 needs core<2, and now has 2.0."]
    assert yard.chosen("core>1", installed=installed, keep_installed=True) == ""


def test_torch_numpy_and_ipython_are_never_replaced(yard):
    add = yard.index.add
    add("torch", "3.0")
    add("numpy", "1.26")
    add("model", "1.0", ["torch>=2.0,<2.2", "numpy>=2.6", "nvidia-cublas-cu12", "psutil"])
    add("model", "2.0", ["torch>=3"])
    add("future-model", "1.0", ["torch>=3"])
    plan = yard.plan("torch==2.1.0+cu118", "numpy<2", "torchaudio", "os", "model", upgrade=True)
    assert [wheel["file"] for wheel in plan["wheels"]] == [
        "model-1.0-py3-none-any.whl",
        "numpy-2.6.0rc1-py3-none-any.whl",
    ]
    assert not plan["errors"]
    assert [line.split(":")[0] for line in plan["warnings"]] == [
        "torch==2.1.0+cu118 was asked for, but Torchyard's own torch 2.13.0+cpu stays.",
        "numpy<2 was asked for, but Torchyard's own numpy 2.6.0rc1 stays.",
        "torchaudio is left out",
        "os is left out",
        "model 1.0 asks for torch<2.2,>=2.0, and gets Torchyard's 2.13.0+cpu.",
        "model 1.0 is used, since newer releases cannot be installed here.",
    ]
    assert not yard.plan("torch==2.13.0+cu126")["warnings"]
    assert yard.chosen("ipython==7.34.0") == "ipython-9.0"
    assert "needs torch>=3. Torchyard has its own torch" in yard.error("future-model")
    assert not [each for each in yard.index.seen if re.search("torch|numpy|nvidia|psutil", each.path)]


def test_what_has_no_wheel_is_named_with_who_needs_it_and_the_rest_goes_ahead(yard):
    add = yard.index.add
    add("audio", "0.1")  # from before it needed anything, and no use to anyone
    add("audio", "9.0", ["codecs-kit"])
    add("codecs-kit", "1.0", ["native"])
    add("native", tag=LINUX)
    add("fine")
    add("aged", python="<3.10")
    add("linked", requires=["other @ https://example.org/other.whl"])
    asked = ["audio", "fine", "absent", "aged", "gradio", "linked", "what ever", "a; python_version ~= 'x'"]
    plan = yard.plan(*asked)
    assert [wheel["name"] for wheel in plan["wheels"]] == ["fine"]
    for line, reason in {
        "audio": "It needs codecs-kit, which needs native. native has no wheel that the browser can use",
        "absent": "The package index has no package named absent.",
        "aged": "aged needs Python <3.10, and the browser has 3.14",
        "gradio": "gradio starts a web server",
        "linked": "linked takes other from an address",
        "what ever": "That is not a requirement",
    }.items():
        assert plan["errors"][line].startswith(reason)


def test_a_library_comes_at_its_tested_version_with_its_companions_and_without_what_it_never_uses(yard):
    add, tested = yard.index.add, libraries.TESTED["transformers"]
    for version in ("4.0", tested, "99.0"):
        add("transformers", version, ["typer", "kernels", "PyYAML"])
    add("pyyaml", "6.0", files={"yaml/__init__.py": "", "yaml/_yaml.abi3.so": ""}, tag=LINUX)
    add("accelerate", "1.0")
    plan = yard.plan("transformers")
    assert [(each["name"], each["version"], each["without_extensions"]) for each in plan["wheels"]] == [
        ("accelerate", "1.0", False),
        ("pyyaml", "6.0", True),
        ("transformers", tested, False),
    ]
    assert (plan["errors"], plan["warnings"]) == ({}, [])
    assert "transformers-99.0" in yard.chosen("transformers", upgrade=True)
    assert yard.chosen("transformers<5") == "pyyaml-6.0 transformers-4.0"


def test_pyodides_build_is_preferred_and_the_index_stands_in_for_it(yard, monkeypatch):
    for name in ("six", "pytz", "slow"):
        yard.index.add(name, "2.0")
    yard.index.add("frames", "1.0", tag=LINUX)
    yard.add_to_pyodide("six", "1.0", tag="py3-none-any")
    del yard.index.pages[yard.add_to_pyodide("pytz", "1.0", tag="py3-none-any")]
    del yard.index.pages[yard.add_to_pyodide("solver", "1.0")]
    yard.add_to_pyodide("slow", "1.0")
    yard.add_to_pyodide("frames", "3.0", ["numpy<2", "six>=1", "pytz"])
    assert yard.chosen("frames") == "frames-3.0 numpy-2.6.0rc1 pytz-2.0 six-1.0"
    assert yard.chosen("frames", "six>1") == "frames-3.0 numpy-2.6.0rc1 pytz-2.0 six-2.0"
    assert "Pyodide's 3.0 takes its place" in yard.plan("frames==1.0")["warnings"][0]
    yard.index.add("book", "0.1")
    yard.index.add("book", "1.0", ["frames==1.0"])
    yard.index.add("book", "2.0", ["frames>=4"])
    assert yard.plan("book")["warnings"] == [
        "book 1.0 asks for frames==1.0, and gets Pyodide's 3.0.",
        "book 1.0 is used, since newer releases cannot be installed here.",
    ]
    assert "could not download solver 1.0" in yard.error("solver")

    monkeypatch.setattr(candidates, "_PATIENCE_SECONDS", 0.05)
    with PackageIndex(yard.folder) as silent:
        silent.pages |= yard.index.pages
        silent.gate.clear()
        yard.restart(f"{silent.url}/cdn/")
        assert yard.chosen("slow") == "slow-2.0"


def test_an_added_package_wins_and_gets_what_can_be_had(yard, tmp_path):
    yard.index.add("gadgets", "9.0")
    yard.index.add("core")
    yard.store.add(make_wheel(tmp_path, "gadgets", requires=["core", "absent"]))
    assert yard.chosen("gadgets") == "core-1.0 gadgets-1.0"
    assert yard.chosen("gadgets>1") == "gadgets-9.0"


def test_a_class_fetches_once_and_what_is_cached_serves_visitors_and_an_offline_server(yard, monkeypatch):
    yard.index.add("core")
    yard.index.add("app", "1.0", ["core"])
    yard.index.add("app", "2.0", ["core"], with_metadata=True)
    yard.index.add("other")
    assert "fetches nothing new for visitors" in yard.error("app", person="visitor-1")
    assert not yard.index.seen
    assert yard.chosen("app<2", person="ada") == "app-1.0 core-1.0"
    seen = len(yard.index.seen)
    assert yard.chosen("app", person="visitor-1") == "app-1.0 core-1.0"
    assert len(yard.index.seen) == seen
    assert yard.chosen("app", person="bo") == "app-2.0 core-1.0"
    assert sorted(yard.index.wheels_fetched()) == sorted(set(yard.index.wheels_fetched()))

    seen = len(yard.index.seen)
    monkeypatch.setattr("torchyard.fetching.answers._USUAL_SECONDS", 0)
    yard.restart()
    assert (yard.chosen("app", person="cy"), len(yard.index.seen)) == ("app-2.0 core-1.0", seen)
    monkeypatch.setenv("TORCHYARD_FETCH", "0")
    yard.restart()
    assert yard.chosen("app>0") == "app-2.0 core-1.0"
    assert ("switched off" in yard.error("other"), len(yard.index.seen)) == (True, seen)

    monkeypatch.setenv("TORCHYARD_FETCH", "1")
    yard.restart()
    yard.index.stop_listening()
    assert yard.chosen("app>0.5") == "app-2.0 core-1.0"
    assert "The package index is out of the server's reach" in yard.error("other")


def test_a_bad_wheel_or_page_is_refused_by_name(yard, monkeypatch):
    index = yard.index
    index.add("changed", "0.9")
    index.pages[index.add("changed")] += b"more"
    index.add("unhashed", sha256="")
    index.add("astray", sha256="../../token")
    index.add("escaping", files={"../outside.py": ""})
    index.add("shadow", files={"torch/__init__.py": ""})
    index.add("crowded", files={f"{number}.py": "" for number in range(20)})
    index.add_file("broken", "broken-1.0-py3-none-any.whl", b"garbage")
    index.add_file("impostor", "impostor-1.0-py3-none-any.whl", make_wheel(yard.folder, "other").read_bytes())
    for name, how in (("bomb", zipfile.ZIP_DEFLATED), ("squeezed", zipfile.ZIP_BZIP2)):
        with zipfile.ZipFile(content := io.BytesIO(), "w", how) as archive:
            archive.writestr("zeros", bytes(2**21 if name == "bomb" else 1))
        index.add_file(name, f"{name}-1.0-py3-none-any.whl", content.getvalue())
    index.pages["/simple/garbled/"] = 200, {"Content-Type": "application/json"}, b'{"files": 3}'
    index.pages["/simple/private/"] = 401, {}, b""
    link = f'<a href="https://elsewhere.test/away-1.0-py3-none-any.whl#sha256={"0" * 64}">'
    index.pages["/simple/away/"] = link.encode()
    monkeypatch.setattr(wheels, "MAX_UNPACKED_BYTES", 2**20)
    monkeypatch.setattr(wheels, "MAX_FILES", 10)
    reasons = {
        "changed": "does not have the SHA-256 that the index states",
        "unhashed": "states no SHA-256",
        "astray": "states no SHA-256",
        "escaping": "outside the package's folder",
        "shadow": "would replace torch",
        "crowded": "more than the limit of 10 files",
        "broken": "is damaged",
        "impostor": "its metadata is that of 'other'",
        "bomb": "unpacks to more than the limit of 1 MiB",
        "squeezed": "stored or deflated",
        "garbled": "cannot be read",
        "private": "status 401",
        "away": "keeps its files on elsewhere.test",
    }
    plan = yard.plan(*reasons)
    assert not plan["wheels"]
    assert {name: reason for name, reason in reasons.items() if reason not in plan["errors"][name]} == {}
    assert "127.0.0.1" not in str(plan)


def test_resolving_is_bounded(yard, monkeypatch):
    yard.index.add("core")
    for version in range(1, 9):
        yard.index.add("picky", f"{version}.0", ["core>1"])
    monkeypatch.setattr(candidates, "MAX_VERSIONS", 3)
    assert "picky 8.0 needs core>1" in yard.error("picky")
    assert len(yard.index.wheels_fetched()) == 3

    monkeypatch.setenv("TORCHYARD_INSTALLS_A_MINUTE", "1")
    yard.restart()
    assert yard.chosen("core", person="ada") == yard.chosen("core", person="ada") == "core-1.0"
    assert "TORCHYARD_INSTALLS_A_MINUTE" in yard.state("core>0", person="ada")["detail"]

    monkeypatch.setenv("TORCHYARD_INSTALL_SECONDS", "0.05")
    yard.restart()
    yard.index.gate.clear()
    assert "TORCHYARD_INSTALL_SECONDS" in yard.state("picky==1.0")["detail"]


def test_a_visitor_cannot_keep_the_server_computing(yard, monkeypatch):
    monkeypatch.setattr(planner, "VISITOR_CPU_SECONDS", 0.1)
    lines = [f"one!=2.{n}" for n in range(2000)]
    asked = {"installed": {"one": {"version": "1.0"}}, "no_index": True}
    state = yard.state(*lines, person=f"{VISITOR_PREFIX}a", **asked)
    assert (state["kind"], "0.1 seconds of computing" in state["detail"]) == ("timeout", True)
    monkeypatch.setattr(planner, "VISITOR_CPU_SECONDS", 0)
    assert len(yard.plan(*lines[:3], person="ada", **asked)["satisfied"]) == 3
