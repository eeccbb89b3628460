"""What every test shares.

`pytest -m gpu` must work with only PyTorch, pytest and msgpack installed, so nothing else is imported at
the top of this file, and that command does not even import the tests that cannot be GPU tests.
"""

import os
import re

import pytest


def pytest_ignore_collect(collection_path, config):
    if config.getoption("markexpr").strip() != "gpu":
        return None
    files = collection_path.rglob("test_*.py") if collection_path.is_dir() else [collection_path]
    return None if any(re.search(rb"mark.gpu|GPUS", path.read_bytes()) for path in files) else True


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="also run the tests that are marked long")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("long"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("long")])
        items[:] = [item for item in items if not item.get_closest_marker("long")]


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_make_scheduler(config, log):
    """A file goes to one worker, and so do all the browser's tests, which share a tab that is slow to open."""
    from xdist.scheduler import LoadScopeScheduling

    class ByFile(LoadScopeScheduling):
        def _split_scope(self, nodeid):
            return "tests/browser" if nodeid.startswith("tests/browser/") else nodeid.partition("::")[0]

    return ByFile(config, log)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs a CUDA device")


@pytest.fixture(scope="session", autouse=True)
def _own_settings(tmp_path_factory):
    """Keep the developer's settings, token and cache out of the tests."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith("TORCHYARD_") and name != "TORCHYARD_BROWSER":
                patch.delenv(name)
        patch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)  # hundreds of Pythons are started
        patch.setenv("OMP_WAIT_POLICY", "PASSIVE")  # and the workers' engines share the cores
        patch.setenv("TORCHYARD_DATA_DIR", str(tmp_path_factory.mktemp("data")))
        patch.setenv("TORCHYARD_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        # No test may reach the real addresses.
        nothing = str(tmp_path_factory.mktemp("empty-mirror"))
        patch.setenv("TORCHYARD_PACKAGE_MIRROR", nothing)
        patch.setenv("TORCHYARD_DATASET_MIRROR", nothing)
        patch.setenv("TORCHYARD_FETCH", "0")
        patch.setenv("TORCHYARD_COMPILE", "0")  # a build takes a core for half a minute
        yield


@pytest.fixture(scope="session")
def server():
    """One real server for all the tests that do not harm it."""
    from support.server import Server

    with Server() as running:
        yield running


@pytest.fixture
def own_server():
    """For a test that must find nothing stored, as the federated example would find its earlier rounds."""
    from support.server import Server

    with Server() as running:
        yield running


@pytest.fixture(scope="session")
def second_server():
    """The same, with engines on the second device."""
    from support.second_device import environment
    from support.server import Server

    with Server(**environment()) as running:
        assert running.health["backend"].endswith("on Second device")
        yield running
