"""Fixtures import what they need themselves, since `pytest -m gpu` loads this file without those packages."""

import subprocess

import pytest


@pytest.fixture
def mirror(tmp_path):
    from support.mirror import Mirror

    (tmp_path / "mirror").mkdir()
    with Mirror(tmp_path / "mirror") as running:
        yield running


@pytest.fixture
def command(tmp_path):
    """Runs `torchyard` in `tmp_path`, with a data folder of the test's own."""

    from support.server import TORCHYARD, checkout_environment

    def run(*args, status=0, **variables):
        environment = checkout_environment(**{"TORCHYARD_DATA_DIR": str(tmp_path / "data-dir"), **variables})
        done = subprocess.run(
            [*TORCHYARD, *map(str, args)], env=environment, cwd=tmp_path, capture_output=True, text=True
        )
        assert done.returncode == status, done.stderr
        return done

    return run


@pytest.fixture(scope="module")
def postgresql():
    from support.databases import PostgreSQL

    with PostgreSQL() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def connect(request, tmp_path):
    """Opens the same new database each time."""
    from torchyard.db.database import Database

    url = None if request.param == "sqlite" else request.getfixturevalue("postgresql").new_database()

    def open_again():
        opened = Database(url, tmp_path)
        request.addfinalizer(opened.close)
        return opened

    return open_again
