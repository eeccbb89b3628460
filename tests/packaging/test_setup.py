"""The decisions that scripts/start and scripts/test make, and the pins that they install."""

import importlib
import re
import subprocess
import sys
import threading
import time
import tomllib
from importlib.metadata import requires
from pathlib import Path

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


@pytest.fixture
def fit(load, monkeypatch, tmp_path):
    """Fits PyTorch to a machine whose nvidia-smi prints `cards`. Gives whether that changed it, and pip's commands."""
    environment, log = load("environment"), tmp_path / "log"
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(environment, "VENV", tmp_path)
    monkeypatch.setattr(environment.torch_builds.platform, "machine", lambda: "x86_64")

    def fit(cards, installed=None, reachable=True):
        pip = executable(
            tmp_path / "pip",
            f'case "$*" in *--no-index*) exit 1;; esac; echo "$*" >> "{log}"; exit {int(not reachable)}',
        )
        for name in ("_INSTALL", "_PIP"):
            monkeypatch.setattr(environment, name, (pip,))
        executable(tmp_path / "nvidia-smi", f"printf '{cards}'" if cards else "exit 9")
        if installed:
            packages = tmp_path / "lib/python3/site-packages"
            (packages / "torch").mkdir(parents=True)
            cuda = None if installed == "cpu" else installed
            version = f"__version__ = '{pins('serve.txt')['torch']}+any'\ncuda: Optional[str] = {cuda!r}\n"
            (packages / "torch/version.py").write_text(version)
            if cuda:
                (packages / "nvidia_cudnn-9.dist-info").mkdir()
        log.touch()
        return environment._fit_torch(), log.read_text()

    return fit


@pytest.mark.parametrize(
    ("cards", "index"),
    [
        pytest.param(
            "", "cpu", marks=pytest.mark.skipif(Path("/dev/nvidia0").exists(), reason="there is a GPU")
        ),
        ("580.65.06, 8.9\n", None),
        ("550.54.15, 8.6\n", "cu126"),
        ("580.65.06, 6.1\n", "cu126"),
        ("580.65.06, 8.6\n580.65.06, 6.1\n", "cu126"),
        ("575.51, 12.0\n", "cu129"),
        ("580.65.06, 12.0\n580.65.06, 6.1\n", None),
        ("470.256.02, 7.5\n", "cpu"),
        ("535.10, 3.7\n", "cpu"),
    ],
)
def test_the_build_of_pytorch_fits_the_driver_and_the_cards(fit, cards, index):
    _, commands = fit(cards)
    assert re.findall(r"/whl/(\w+)", commands) == ([index] if index else [])


@pytest.mark.parametrize(
    ("cards", "installed", "expected"),
    [
        ("550.54, 8.6\n", "13.0", r".*/cu126 --no-deps torch==\S+\+cu126\nuninstall .* nvidia_cudnn\n"),
        ("580.65, 8.6\n", "cpu", r"uninstall .* torch\n"),
        ("580.65, 8.6\n", "12.6", ""),
        ("", "13.0", ""),
    ],
)
def test_an_installed_build_is_replaced_only_if_it_does_not_fit(fit, cards, installed, expected):
    changed, commands = fit(cards, installed)
    assert re.fullmatch(expected, commands)
    assert changed == bool(expected)


def test_an_installed_build_is_kept_if_the_index_of_a_better_one_is_out_of_reach(fit):
    changed, commands = fit("550.54, 8.6\n", "13.0", reachable=False)
    assert not changed and "uninstall" not in commands


def test_the_table_of_builds_agrees_with_pytorchs_own(load):
    import torch

    if torch.__version__.partition("+")[0] != pins("serve.txt")["torch"]:
        pytest.skip("the table is for the pinned PyTorch")
    for name, needs in load("torch_builds").BUILDS.items():
        theirs = torch.cuda.PYTORCH_RELEASES_CODE_CC[f"{name[2:4]}.{name[4:]}"]
        for ours, machine in ((needs.capabilities, "x86_64"), (needs.on_arm, "aarch64")):
            assert (ours[0], ours[-1] // 10) == (min(theirs[machine]), max(theirs[machine]) // 10)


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
