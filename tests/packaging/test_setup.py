"""The decisions that scripts/start and scripts/test make, and the pins that they install."""

import importlib
import subprocess
import sys
import threading
import time
import tomllib
from importlib.metadata import requires

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from support.server import ROOT


@pytest.fixture
def load(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts/lib")
    return importlib.import_module


def pins(*names):
    lines = [line for name in names for line in (ROOT / "requirements" / name).read_text().splitlines()]
    return dict(line.split("==") for line in lines if not line.startswith("#"))


def executable(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o700)
    return str(path)


def test_every_dependency_is_pinned_within_its_range():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    for wanted, pinned in (
        (project["project"]["dependencies"], pins("serve.txt")),
        (project["dependency-groups"]["dev"], pins("serve.txt", "test.txt")),
    ):
        # `scripts/test-pytorch` installs other versions of these two.
        others = pinned.keys() - {"torch", "torchvision"}
        indirect = [text for name in others for text in requires(name) or []]
        for requirement in map(Requirement, [*wanted, *indirect]):
            if requirement.marker is None:
                assert pinned[canonicalize_name(requirement.name)] in requirement.specifier


def test_a_step_is_repeated_only_after_a_change_or_a_failure(load, tmp_path):
    when_changed, done = load("steps").when_changed, []
    stamp, source = tmp_path / "stamp", tmp_path / "source"
    for text in ("first", "first", "second"):
        source.write_text(text)
        when_changed(stamp, [source], lambda: done.append(source.read_text()))
    assert done == ["first", "second"]

    source.write_text("broken")
    with pytest.raises(ZeroDivisionError):
        when_changed(stamp, [source], lambda: 1 / 0)
    source.write_text("second")
    when_changed(stamp, [source], lambda: done.append("again"))
    assert done[-1] == "again"


@pytest.mark.parametrize("order", [1, -1])
def test_two_steps_overlap_and_a_failure_of_either_is_raised_once_both_have_ended(load, order):
    steps, meeting, done = load("steps"), threading.Barrier(2, timeout=30), []

    def fail():
        meeting.wait()
        raise steps.SetupError("no network")

    def succeed():
        meeting.wait()
        time.sleep(0.05)
        done.append(True)

    with pytest.raises(steps.SetupError, match="no network"):
        steps.together(*[fail, succeed][::order])
    assert done


def test_packages_are_compiled_without_their_tests_and_again_after_an_install(load, monkeypatch, tmp_path):
    environment, package = load("environment"), tmp_path / "lib/site-packages/package"
    monkeypatch.setattr(environment, "VENV", tmp_path)
    monkeypatch.setattr(environment, "PYTHON", sys.executable)
    (package / "tests").mkdir(parents=True)
    (package / "tests/test_it.py").touch()
    (package / "template.py").write_text("{% not Python %}")
    for name in ("serve", "test"):
        (package / f"for_{name}.py").touch()
        (tmp_path / f".{name}-stamp").write_text(name)
        environment.compile_packages()
    assert {path.name.partition(".")[0] for path in package.rglob("*.pyc")} == {"for_serve", "for_test"}


def test_the_page_depends_on_its_own_sources_and_not_on_what_is_built(load):
    sources = {path.relative_to(ROOT / "web").parts[0] for path in load("browser_files")._page_sources()}
    assert {"src", "index.html", "package-lock.json", "vite.config.ts"} <= sources
    assert not sources & {"dist", "node_modules", "python", "wheels"}


@pytest.mark.parametrize(("gpu", "asks_cpu_index"), [(False, True), (True, False)])
def test_the_cpu_index_is_tried_only_without_a_gpu_and_may_be_unreachable(
    load, monkeypatch, tmp_path, gpu, asks_cpu_index
):
    environment, log = load("environment"), tmp_path / "log"
    pip = executable(tmp_path / "pip", f'echo "$*" >> "{log}"; case "$*" in *--no-deps*) exit 1;; esac')
    executable(tmp_path / "nvidia-smi", "exit 0" if gpu else "exit 9")
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(environment, "_INSTALL", (pip,))
    monkeypatch.setattr(sys, "platform", "linux")
    environment._install_server_packages()
    assert ("/whl/cpu torch==" in log.read_text()) == asks_cpu_index
    assert log.read_text().endswith("requirements/serve.txt\n")


def test_a_browser_is_taken_from_the_setting_or_the_path_if_it_starts(load, monkeypatch, tmp_path):
    chromium = load("chromium")
    broken = executable(tmp_path / "chromium", "exit 1")
    working = executable(tmp_path / "google-chrome", "exit 0")
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("TORCHYARD_BROWSER", raising=False)
    assert chromium.find_or_install() == working
    monkeypatch.setenv("TORCHYARD_BROWSER", broken)
    with pytest.raises(chromium.SetupError, match="does not start"):
        chromium.find_or_install()


def test_an_old_node_is_named(load, monkeypatch, tmp_path):
    browser_files = load("browser_files")
    for name in ("node", "npm"):
        executable(tmp_path / name, "echo v18.20.0")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(browser_files.SetupError, match=r"Node\.js 20\.19 or later.*v18\.20\.0"):
        browser_files._require_node()


def test_gpu_tests_are_collected_with_only_pytorch_pytest_and_msgpack():
    absent = "fastapi starlette pydantic uvicorn uvloop websockets typer platformdirs numpy"
    absent += " httpx playwright hypothesis"
    program = (
        f"import sys; sys.modules.update(dict.fromkeys({absent.split()})); import pytest; "
        "sys.exit(pytest.main(['-m', 'gpu', '--collect-only', '-q', '--disable-plugin-autoload']))"
    )
    done = subprocess.run([sys.executable, "-c", program], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    assert "test_cudnn_and_cublas_work_in_a_forked_and_confined_engine" in done.stdout
