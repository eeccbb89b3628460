import socket
import stat
import subprocess

import httpx
import pytest
import torch

from support.server import TORCHYARD, Server, checkout_environment, wait_until
from torchyard.settings import SettingsError, stored_token


def refusal(*flags, **variables):
    """What `serve` says when it declines to start."""
    command = [*TORCHYARD, "serve", "--no-open", *flags]
    done = subprocess.run(command, env=checkout_environment(**variables), capture_output=True, text=True)
    assert done.returncode != 0
    assert "Traceback" not in done.stderr
    assert done.stdout == ""
    return done.stderr


@pytest.mark.long
def test_serve_opens_its_link_and_a_restart_keeps_that_link_working(tmp_path):
    opened, browser = tmp_path / "opened", tmp_path / "browser"
    browser.write_text(f'#!/bin/sh\necho "$1" >> "{opened}"\n')
    browser.chmod(0o700)
    flags = ("--data-dir", str(tmp_path / "data"))
    variables = {"BROWSER": str(browser), "TORCHYARD_NO_OPEN": "0"}

    with Server(*flags, **variables) as first:
        wait_until(lambda: opened.exists() and opened.read_text())
        assert first.link == f"http://127.0.0.1:{first.port}/#token={first.token}"
        assert first.health["backend"] in first.output
    with Server(*flags, "--no-open", port=first.port, **variables) as second:
        assert second.link == first.link
    assert opened.read_text().split() == [first.link]
    assert stat.S_IMODE((tmp_path / "data/token").stat().st_mode) == 0o600


def test_variables_configure_the_server_and_it_admits_to_being_unconfined(tmp_path):
    variables = {
        "TORCHYARD_TOKEN": "chosen",
        "TORCHYARD_HOST": "localhost",
        "TORCHYARD_DATA_DIR": str(tmp_path / "data"),
        "TORCHYARD_ALLOWED_HOSTS": "class.example, Other.example",
        "TORCHYARD_CONFINE": "0",
    }
    with Server(**variables) as server:
        assert server.link == f"http://localhost:{server.port}/#token=chosen"
        assert "not fully confined" in server.output
        assert server.health["confined"] is False
        for host, status in (("other.example:443", 200), ("third.example", 403)):
            assert httpx.get(server.url, headers={"Host": host}, trust_env=False).status_code == status
    assert not (tmp_path / "data" / "token").exists()


def test_a_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"Port {port} is already in use" in refusal(TORCHYARD_PORT=str(port))


@pytest.mark.skipif(torch.cuda.is_available(), reason="this machine has CUDA")
def test_asking_for_cuda_without_it_says_what_to_try():
    message = refusal("--port", "0", "--device", "cuda")
    assert "CUDA is not available" in message
    assert "--device cpu" in message


@pytest.mark.parametrize(
    ("flags", "variables", "complaint"),
    [
        (["--token", ""], {}, "A token is 1 to 256 characters"),
        (["--token", "two words"], {}, "A token is 1 to 256 characters"),
        ([], {"TORCHYARD_MAX_RUNS": "many"}, "TORCHYARD_MAX_RUNS must be a number above zero"),
        ([], {"TORCHYARD_CONFINE": "maybe"}, "TORCHYARD_CONFINE must be 0 or 1"),
    ],
)
def test_a_bad_setting_is_named(flags, variables, complaint):
    assert complaint in refusal("--port", "0", *flags, **variables)


def test_each_data_folder_gets_its_own_token(tmp_path):
    assert stored_token(tmp_path / "a") == stored_token(tmp_path / "a") != stored_token(tmp_path / "b")


def test_an_emptied_token_file_does_not_open_the_server(tmp_path):
    (tmp_path / "token").write_text("\n")
    with pytest.raises(SettingsError, match="Delete it"):
        stored_token(tmp_path)


def test_a_data_folder_that_cannot_be_made_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(SettingsError, match=r"Cannot keep a token in .*file"):
        stored_token(tmp_path / "file/data")
