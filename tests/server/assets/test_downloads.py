"""Downloads, from a mirror on loopback."""

import dataclasses
import hashlib
import socket
import threading

import pytest

from support.datasets import write_cifar_archive, write_mnist
from support.server import wait_until
from torchyard.assets import downloads
from torchyard.assets.downloads import download
from torchyard.datasets import standard
from torchyard.datasets.store import Datasets
from torchyard.db import StoreError
from torchyard.settings import SettingsError
from torchyard.settings import mirror as mirror_setting

CONTENT = b"content" * 100_000
SHA256 = [hashlib.sha256(CONTENT).hexdigest()]


def test_the_first_good_copy_is_taken(mirror, tmp_path):
    (mirror.folder / "wrong").write_bytes(b"something else")
    (mirror.folder / "good").write_bytes(CONTENT)
    seen, urls = [], [mirror.url + name for name in ("absent", "wrong", "good", "unasked")]
    download(urls, tmp_path / "new/file", sha256=SHA256, max_bytes=10**6, on_progress=seen.append)
    assert [path.read_bytes() for path in (tmp_path / "new").iterdir()] == [CONTENT]
    assert (seen[-1], len(mirror.requests)) == (len(CONTENT), 3)


@pytest.mark.parametrize(
    ("content", "reason"),
    [(None, "HTTP 404"), (b"other", "the wrong checksum"), (CONTENT * 2, "larger than 1,000,000 bytes")],
    ids=["absent", "wrong", "large"],
)
def test_a_bad_copy_is_named_and_leaves_nothing(mirror, tmp_path, content, reason):
    if content is not None:
        (mirror.folder / "secret").write_bytes(content)
    with pytest.raises(StoreError, match=reason) as refusal:
        download([mirror.url + "secret"], tmp_path / "new/file", sha256=SHA256, max_bytes=10**6)
    assert "secret" not in str(refusal.value)
    assert list((tmp_path / "new").iterdir()) == []


@pytest.mark.parametrize(
    ("hangs_up", "reason"), [(True, "broke off after 4 of 99 bytes"), (False, "timed out")]
)
def test_a_transfer_that_stops_is_given_up(tmp_path, monkeypatch, hangs_up, reason):
    monkeypatch.setattr(downloads, "SILENCE_SECONDS", 10 if hangs_up else 0.2)

    def answer():
        with listener.accept()[0] as connection:
            connection.recv(4096)
            connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\npart")
            if not hangs_up:
                connection.recv(1)

    with socket.create_server(("127.0.0.1", 0)) as listener, pytest.raises(StoreError, match=reason):
        threading.Thread(target=answer, daemon=True).start()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/file"
        download([url], tmp_path / "file", sha256=SHA256, max_bytes=100)
    assert list(tmp_path.iterdir()) == []


def expect_these_files(monkeypatch, name, folder):
    files = tuple(
        standard.File(path.name, path.stat().st_size, (hashlib.sha256(path.read_bytes()).hexdigest(),))
        for path in folder.iterdir()
    )
    assert {file.name for file in files} == {file.name for file in standard.STANDARD[name].files}
    monkeypatch.setitem(standard.STANDARD, name, dataclasses.replace(standard.STANDARD[name], files=files))


def outcome(sets, name):
    return wait_until(lambda: (progress := sets.poll(name))["state"] != "downloading" and progress)


def test_a_standard_set_is_downloaded_once_however_many_ask(mirror, tmp_path, monkeypatch):
    expect_these_files(monkeypatch, "mnist", write_mnist(mirror.folder / "mnist", compressed=True))
    store = Datasets(tmp_path / "store")
    sets = standard.StandardSets(store, mirror.url)
    mirror.gate.clear()
    for _ in range(3):
        progress = sets.poll("mnist", 0.01)
        assert (progress["state"], progress["done"]) == ("downloading", 0)
    mirror.gate.set()
    assert (
        outcome(sets, "mnist")
        == outcome(standard.StandardSets(store, mirror.url), "mnist")
        == {"state": "ready"}
    )
    assert len(mirror.requests) == 4
    assert "train_images uint8[200, 28, 28]" in store.describe("mnist")


def test_a_failed_download_says_what_to_do_and_is_tried_again(mirror, tmp_path, monkeypatch):
    archive = write_cifar_archive(mirror.folder / "cifar10")
    store = Datasets(tmp_path / "store")
    sets = standard.StandardSets(store, mirror.url)
    detail = outcome(sets, "cifar10")["detail"]
    assert "wrong checksum" in detail
    assert "torchyard datasets add cifar10 FOLDER" in detail
    assert store.names() == []
    expect_these_files(monkeypatch, "cifar10", archive.parent)
    assert outcome(sets, "cifar10") == {"state": "ready"}
    assert "test_images uint8[8, 32, 32, 3]" in store.describe("cifar10")


def test_a_mirror_is_an_address_or_a_folder(monkeypatch, tmp_path):
    for text, url in (
        ("http://127.0.0.1/files", "http://127.0.0.1/files/"),
        (tmp_path, f"{tmp_path.as_uri()}/"),
    ):
        monkeypatch.setenv("MIRROR", str(text))
        assert mirror_setting("MIRROR") == url
    monkeypatch.setenv("MIRROR", "no/such/folder")
    with pytest.raises(SettingsError, match="MIRROR must be an http or https address, or a folder"):
        mirror_setting("MIRROR")
