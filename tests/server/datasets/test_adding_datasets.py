"""`torchyard datasets`, on good and messy input."""

import io
import os
import zipfile

import numpy as np
import pytest
from PIL import Image

from support.datasets import write_cifar_archive, write_cifar_pickles, write_mnist, write_pictures
from torchyard.datasets import formats, pictures
from torchyard.datasets.standard import add_standard
from torchyard.datasets.store import Datasets
from torchyard.db import StoreError


@pytest.fixture
def store(tmp_path):
    return Datasets(tmp_path / "store")


def add_pictures(store, folder, size=None, skip_bad=False):
    said = []
    with store.writing("pictures") as draft:
        pictures.add_pictures(draft, folder, size=size, skip_bad=skip_bad, say=said.append)
    return draft.manifest, "\n".join(said)


def test_data_sets_are_added_listed_replaced_and_removed(command, tmp_path):
    np.savez_compressed(tmp_path / "a.npz", x=np.zeros((4, 2), np.float32))
    np.savez(tmp_path / "b.npz", y=np.arange(3))
    write_pictures(tmp_path / "photos", 2)
    write_cifar_archive(tmp_path / "cifar")
    assert "Added table, 0.0 MB: x float32[4, 2]" in command("datasets", "add", "Table", "a.npz").stdout
    assert "10 pictures in 5 folders" in command("datasets", "add", "photos", "photos", "--size", 16).stdout
    assert "train_images uint8[40, 32, 32, 3]" in command("datasets", "add", "cifar10", "cifar").stdout
    assert "--replace" in command("datasets", "add", "table", "b.npz", status=1).stderr
    command("datasets", "add", "table", "photos/val/ants/1 é.JPG", "--replace", status=1)
    assert "x float32" in command("datasets", "list").stdout
    command("datasets", "add", "table", "b.npz", "--replace")
    command("datasets", "remove", "photos")
    assert command("datasets", "list").stdout.splitlines()[1].endswith("y int64[3]")
    assert sorted(os.listdir(tmp_path / "data-dir/datasets")) == ["cifar10", "table"]


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["add", "../x", "."], "cannot name a data set"),
        (["add", "x", "absent"], "There is no file or folder absent"),
        (["add", "x"], "Only mnist, fashion-mnist, cifar10 can be downloaded"),
        (["add", "mnist"], "MNIST could not be downloaded"),
        (["add", "mnist", "."], "There is no train-images-idx3-ubyte"),
        (["remove", ".."], "cannot name a data set"),
        (["remove", "x"], "There is no data set x. There are: none"),
    ],
)
def test_a_wrong_command_gets_one_message(command, args, message):
    (line,) = command("datasets", *args, status=1).stderr.splitlines()
    assert message in line


def test_clutter_is_left_out_and_named(store, tmp_path):
    folder = write_pictures(tmp_path / "photos", 1)
    (folder / "train/empty").mkdir()
    (folder / "__MACOSX").mkdir()
    for name in (
        "train/bees/.DS_Store",
        "train/bees/._0.png",
        "__MACOSX/0.png",
        "train/bees/notes.txt",
        "cover.png",
    ):
        (folder / name).write_text("clutter")
    manifest, said = add_pictures(store, folder, size=10)
    assert len(manifest["paths"]) == 5
    assert {min(size) for size in manifest["sizes"]} == {10}
    assert all(part in said for part in ("train/empty", "train/bees/notes.txt", "cover.png"))


def test_bad_pictures_are_all_named_and_can_be_skipped(store, tmp_path, monkeypatch):
    folder = write_pictures(tmp_path / "photos", 1)
    monkeypatch.setattr(pictures, "MAX_PIXELS", 10_000)
    (folder / "val/ants/page.jpg").write_text("<html>")
    (folder / "val/ants/cut.png").write_bytes((folder / "val/ants/0 é.png").read_bytes()[:200])
    (folder / "val/ants/link.png").symlink_to("nowhere")
    os.mkfifo(folder / "val/ants/pipe.png")
    Image.new("L", (200, 200)).save(folder / "val/ants/huge.png")
    with pytest.raises(StoreError, match="5 of 10 pictures cannot be read") as refusal:
        add_pictures(store, folder)
    for part in (
        "page.jpg (not a picture",
        "truncated",
        "link.png (a broken link",
        "200 by 200 is over",
        "--skip-bad",
    ):
        assert part in str(refusal.value)
    assert os.listdir(store.folder) == []
    manifest, said = add_pictures(store, folder, skip_bad=True)
    assert len(manifest["paths"]) == 5
    assert "Left out 5 that cannot be read" in said


def test_a_folder_of_the_wrong_shape_or_size_is_refused(store, tmp_path, monkeypatch):
    folder = write_pictures(tmp_path / "photos", 1)
    with pytest.raises(StoreError, match="Its pictures lie directly in it"):
        add_pictures(store, folder / "val/ants")
    for limit, message in (
        ("MAX_BYTES", "--size 256"),
        ("MAX_PICTURES", "limit of 1 pictures"),
        ("MAX_DEPTH", "deeper"),
    ):
        with monkeypatch.context() as patch, pytest.raises(StoreError, match=message):
            patch.setattr(pictures, limit, 1)
            add_pictures(store, folder)
    (folder / "val/loop").symlink_to(folder)
    with pytest.raises(StoreError, match="loop is a link to a folder that contains it"):
        add_pictures(store, folder)


def test_an_npz_is_never_unpickled_or_unpacked_past_the_limit(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "unpickled"),)

    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f8", "fortran_order": False, "shape": (10**10,)})
    np.savez(tmp_path / "objects.npz", x=np.array([Trap()]))
    np.savez(tmp_path / "text.npz", names=np.array(["a"]))
    np.savez(tmp_path / "empty.npz")
    (tmp_path / "garbage.npz").write_text("garbage")
    for name, member, content in (("huge", "x.npy", header.getvalue()), ("other", "data.pkl", b"")):
        with zipfile.ZipFile(tmp_path / f"{name}.npz", "w") as archive:
            archive.writestr(member, content)
    for name, message in {
        "objects": "'x' in objects.npz holds Python objects",
        "text": "'names' in text.npz has the type <U1",
        "empty": "holds 0 arrays",
        "garbage": "is not a readable .npz file",
        "huge": "the limit is 8 GiB",
        "other": "'data.pkl', which is no array",
    }.items():
        with pytest.raises(StoreError, match=message):
            list(formats.read_npz(tmp_path / f"{name}.npz"))
    assert not (tmp_path / "unpickled").exists()


def test_a_standard_sets_wrong_files_are_named(store, tmp_path):
    write_cifar_pickles(tmp_path / "pickled")
    with pytest.raises(StoreError, match="the Python version is pickled"):
        add_standard(store, "cifar10", tmp_path / "pickled")
    labels = write_mnist(tmp_path / "mnist") / "t10k-labels-idx1-ubyte"
    for content, message in (
        (labels.read_bytes()[:-1], "should hold 30 values, and has 29"),
        (b"<html>", "not an IDX"),
    ):
        labels.write_bytes(content)
        with pytest.raises(StoreError, match=message):
            add_standard(store, "mnist", tmp_path / "mnist")
    assert os.listdir(store.folder) == []
