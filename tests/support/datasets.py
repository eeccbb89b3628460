"""Small data sets in the real formats, and runs of one script on torchvision and on ours."""

import gzip
import io
import json
import os
import pickle
import struct
import tarfile
import tempfile
import textwrap
from pathlib import Path

import pytest

from support import scripts
from torchyard.wire.datasets import FOLDER_VARIABLE

np = pytest.importorskip("numpy")  # `pytest -m gpu` may have only PyTorch

DEBIAN_FASHION = Path("/usr/share/datasets/fashion-mnist")

# A torchvision built for another build of PyTorch cannot register its detection operators, and needs none here.
_REAL = """
import sys, types
sys.modules["torchvision._meta_registrations"] = types.ModuleType("unused")
import torchvision
torch.multiprocessing.set_start_method("fork", force=True)
torchvision.datasets.cifar.check_integrity = lambda *_: True
"""
_BOTH = """
import json, random, numpy as np, torchvision
from torch.utils.data import DataLoader, Dataset, Subset, random_split
from torchvision import datasets, transforms as T
from torchvision.transforms import v2, functional as TF

def show(label, value):
    kind = "tensor" if torch.is_tensor(value) else getattr(value, "mode", type(value).__name__)
    array = np.asarray(value.detach() if torch.is_tensor(value) else value)
    print(json.dumps([str(label), kind, array.dtype.name, array.shape, array.ravel().tolist()]))
"""


def _idx(array):
    return bytes([0, 0, 8, array.ndim]) + struct.pack(f">{array.ndim}I", *array.shape) + array.tobytes()


def write_mnist(folder, *, compressed=False):
    folder.mkdir(parents=True, exist_ok=True)
    random = np.random.default_rng(0)
    for prefix, count in (("train", 200), ("t10k", 30)):
        images = random.integers(0, 256, (count, 28, 28), np.uint8)
        for name, array in (
            ("images-idx3", images),
            ("labels-idx1", random.integers(0, 10, count, np.uint8)),
        ):
            content = gzip.compress(_idx(array), mtime=0) if compressed else _idx(array)
            (folder / f"{prefix}-{name}-ubyte{'.gz' * compressed}").write_bytes(content)
    return folder


def _cifar_batches():
    random = np.random.default_rng(1)
    for name in [*(f"data_batch_{number}" for number in range(1, 6)), "test_batch"]:
        yield name, random.integers(0, 10, (8, 1), np.uint8), random.integers(0, 256, (8, 3072), np.uint8)


def write_cifar_archive(folder):
    folder.mkdir(parents=True, exist_ok=True)
    with tarfile.open(folder / "cifar-10-binary.tar.gz", "w:gz") as archive:
        for name, labels, images in _cifar_batches():
            content = np.hstack([labels, images]).tobytes()
            member = tarfile.TarInfo(f"cifar-10-batches-bin/{name}.bin")
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return folder / "cifar-10-binary.tar.gz"


def write_cifar_pickles(folder):
    folder.mkdir(parents=True)
    for name, labels, images in _cifar_batches():
        (folder / name).write_bytes(pickle.dumps({"data": images, "labels": labels.ravel().tolist()}))
    classes = "airplane automobile bird cat deer dog frog horse ship truck"
    (folder / "batches.meta").write_bytes(pickle.dumps({"label_names": classes.split()}))


def write_pictures(folder, count=12):
    """train/ and val/, each with two classes, in several formats, modes and sizes."""
    from PIL import Image

    random = np.random.default_rng(2)
    for place in ("train/bees", "train/ants", "train/ants/nested", "val/ants", "val/bees"):
        (folder / place).mkdir(parents=True, exist_ok=True)
        for number in range(count):
            picture = Image.fromarray(random.integers(0, 256, (*random.integers(20, 60, 2), 3), np.uint8))
            suffix, mode = [("png", "RGBA"), ("JPG", "RGB"), ("bmp", "L"), ("png", "P")][number % 4]
            picture.convert(mode).save(folder / place / f"{number} é.{suffix}")
    return folder


def _with_datasets(entry, logs, sources, folder):
    os.environ[FOLDER_VARIABLE] = folder
    scripts._on_torchyard(entry, logs, sources, "cpu", 0, int, True)


def ours(source, datasets="", folder=None):
    """Run on an engine that has the data sets in the folder `datasets`."""
    return scripts._run(
        _with_datasets, _BOTH + textwrap.dedent(source), folder, scripts.torch_sources(), str(datasets)
    )


def real(source, folder=None):
    return scripts.native(_REAL + _BOTH + textwrap.dedent(source), folder)


def assert_shows_the_same(
    source, *, datasets="", files=None, local=False, tolerance=0.0, levels=0, misses=0.0
):
    """Compare what `show` was given. torchvision reads `files`; we read `datasets`, or `files` if `local`.

    Floats may differ by `tolerance` and integers by `levels`; the part `misses` of the values by more.
    """
    expected = real(source, files).lines
    with tempfile.TemporaryDirectory() as empty:
        actual = ours(source, datasets, files if local else empty).lines
    assert len(actual) == len(expected) > 0
    wrong = []
    for (*our_form, our_values), (*form, values) in zip(
        map(json.loads, actual), map(json.loads, expected), strict=True
    ):
        if our_form != form:
            wrong.append(f"{our_form} is not {form}")
        elif our_values != values and form[2].startswith(("str", "bool")):
            wrong.append(f"{form[0]}: {our_values} is not {values}")
        elif our_values != values:
            gaps = np.abs(np.subtract(our_values, values))
            if np.mean(~(gaps <= (tolerance if form[2].startswith("float") else levels))) > misses:
                wrong.append(f"{form}: {np.count_nonzero(gaps)} values differ, by up to {gaps.max()}")
    assert not wrong, "\n".join(wrong)
