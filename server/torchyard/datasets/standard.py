"""The standard data sets: where they come from, and getting each of them once."""

import tempfile
from concurrent.futures import Future, wait
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from torchyard.assets.downloads import Background, download
from torchyard.datasets.store import Datasets
from torchyard.db import StoreError


@dataclass(frozen=True)
class File:
    name: str
    size: int
    sha256: tuple[str, ...]


@dataclass(frozen=True)
class StandardSet:
    title: str
    layout: str
    addresses: tuple[str, ...]
    files: tuple[File, ...]


# Debian compresses Fashion-MNIST's files anew, so its copies have second checksums.
# fmt: off
STANDARD = {
    "mnist": StandardSet(
        "MNIST", "idx",
        ("https://ossci-datasets.s3.amazonaws.com/mnist/", "https://storage.googleapis.com/cvdf-datasets/mnist/"),
        (
            File("train-images-idx3-ubyte.gz", 9_912_422, (
                "440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609",)),
            File("train-labels-idx1-ubyte.gz", 28_881, (
                "3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c",)),
            File("t10k-images-idx3-ubyte.gz", 1_648_877, (
                "8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6",)),
            File("t10k-labels-idx1-ubyte.gz", 4_542, (
                "f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6",)),
        ),
    ),
    "fashion-mnist": StandardSet(
        "Fashion-MNIST", "idx",
        (
            "file:///usr/share/datasets/fashion-mnist/",
            "https://storage.googleapis.com/tensorflow/tf-keras-datasets/",
            "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/",
        ),
        (
            File("train-images-idx3-ubyte.gz", 26_421_880, (
                "3aede38d61863908ad78613f6a32ed271626dd12800ba2636569512369268a84",
                "b0564c3eedabfbf835052cff8503ea422014ce006caf5b757f851416ee8300c7")),
            File("train-labels-idx1-ubyte.gz", 29_515, (
                "a04f17134ac03560a47e3764e11b92fc97de4d1bfaf8ba1a3aa29af54cc90845",
                "0ae29f65d86684f32d1b9c85147786c547b9c6aebcaf235f0400a0cce308b056")),
            File("t10k-images-idx3-ubyte.gz", 4_422_102, (
                "346e55b948d973a97e58d2351dde16a484bd415d4595297633bb08f03db6a073",
                "cc1d090a38ace84dfa1aa66e3ada7c336ef481a96936906477e6dd344da56eaa")),
            File("t10k-labels-idx1-ubyte.gz", 5_148, (
                "67da17c76eaffca5446c3361aaab5c3cd6d1c2608764d35dfb1850b086bf8dd5",
                "8d3605d196f4be44669e46906da9733c8131fef761fdbfec72c424d5222f1a05")),
        ),
    ),
    "cifar10": StandardSet(
        "CIFAR-10", "cifar",
        ("https://www.cs.toronto.edu/~kriz/",),
        (
            File("cifar-10-binary.tar.gz", 170_052_171, (
                "c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd",)),
        ),
    ),
}
# fmt: on


def add_standard(datasets: Datasets, name: str, source: Path) -> None:
    """Keep a standard set from its files, which the operator may have brought."""
    from torchyard.datasets import formats

    read = formats.read_mnist if STANDARD[name].layout == "idx" else formats.read_cifar
    with datasets.writing(name) as draft:
        for key, array in read(source):
            draft.add_array(key, array)


class StandardSets:
    def __init__(self, datasets: Datasets, mirror: str | None = None) -> None:
        """With a mirror, files come from MIRROR/NAME/FILE and nowhere else."""
        self._datasets = datasets
        self._mirror = mirror
        self._background = Background()
        self._pending: dict[str, Future[None]] = {}
        self._done: dict[str, int] = {}

    def start(self, name: str) -> Future[None]:
        """The download that is under way or has yet to be reported, or else a new one."""
        if name not in self._pending:
            self._done[name] = 0
            self._pending[name] = self._background.start(name, lambda: self._download(name))
        return self._pending[name]

    def progress(self, name: str, future: Future[None]) -> dict[str, Any]:
        if not future.done():
            total = sum(file.size for file in STANDARD[name].files)
            return {"state": "downloading", "done": min(self._done[name], total), "total": total}
        if self._pending.get(name) is future:
            del self._pending[name]  # so that the next to ask tries again
        if (error := future.exception()) is None:
            return {"state": "ready"}
        return {
            "state": "failed",
            "detail": f"{STANDARD[name].title} could not be downloaded ({str(error).removesuffix('.')}). "
            f"The server's owner can add it from its files with `torchyard datasets add {name} FOLDER`, "
            "or set TORCHYARD_DATASET_MIRROR.",
        }

    def poll(self, name: str, seconds: float = 0.25) -> dict[str, Any]:
        """`start`, a short wait and `progress`, for a caller with no event loop."""
        future = self.start(name)
        wait([future], seconds)
        return self.progress(name, future)

    def _download(self, name: str) -> None:
        if self._datasets.has(name):
            return
        standard = STANDARD[name]
        addresses = [f"{self._mirror}{name}/"] if self._mirror else standard.addresses
        with tempfile.TemporaryDirectory(prefix="torchyard-") as scratch:
            for file in standard.files:
                self._download_file(name, file, [address + file.name for address in addresses], Path(scratch))
            if not self._datasets.has(name):  # another process may have been quicker
                add_standard(self._datasets, name, Path(scratch))

    def _download_file(self, name: str, file: File, urls: list[str], folder: Path) -> None:
        before = self._done[name]
        try:
            download(
                urls,
                folder / file.name,
                sha256=file.sha256,
                max_bytes=2 * file.size,
                on_progress=lambda done: self._done.update({name: before + done}),
            )
        except StoreError as error:
            raise StoreError(f"{file.name} from {error}") from None
