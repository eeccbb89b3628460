"""The folder of data sets. A data set appears whole or not at all, and a run that has one open keeps it."""

import contextlib
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from torchyard.db import StoreError
from torchyard.wire.datasets import FORMAT, MANIFEST, NAME

if TYPE_CHECKING:
    from numpy.typing import NDArray

MAX_BYTES = 8 * 2**30
"""Of one data set, decoded."""


def datasets_folder(data_dir: Path) -> Path:
    """Made now if it can be, because a confined engine is only ever let into a folder that exists."""
    folder = data_dir.absolute() / "datasets"
    with contextlib.suppress(OSError):
        data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.mkdir(exist_ok=True)
    return folder


def checked_name(name: str) -> str:
    if not NAME.fullmatch(name.lower()):
        raise StoreError(
            f"{name!r} cannot name a data set. Use up to 64 letters, digits and . _ -, starting with a "
            "letter or digit."
        )
    return name.lower()


class Draft:
    """A data set that is being written."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.manifest: dict[str, Any] = {"format": FORMAT, "kind": "arrays", "arrays": {}}

    def add_array(self, key: str, array: "NDArray[Any]") -> None:
        file = f"{len(self.manifest['arrays'])}.bin"
        array.astype(array.dtype.newbyteorder("<"), copy=False).tofile(self.folder / file)
        self.manifest["arrays"][key] = {"file": file, "dtype": array.dtype.name, "shape": array.shape}


class Datasets:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def has(self, name: str) -> bool:
        return (self.folder / name / MANIFEST).is_file()

    def names(self) -> list[str]:
        return sorted(path.parent.name for path in self.folder.glob(f"[!.]*/{MANIFEST}"))

    def describe(self, name: str) -> str:
        try:
            manifest = json.loads((self.folder / name / MANIFEST).read_bytes())
            size = sum(path.stat().st_size for path in (self.folder / name).iterdir())
            if manifest["kind"] == "pictures":
                folders = {path.rpartition("/")[0] for path in manifest["paths"]}
                content = f"{len(manifest['paths']):,} pictures in {len(folders):,} folders"
            else:
                arrays = manifest["arrays"].items()
                content = ", ".join(f"{key} {each['dtype']}{each['shape']}" for key, each in arrays)
        except (OSError, ValueError, KeyError, TypeError):
            return "damaged: remove it and add it again"
        return f"{size / 1e6:,.1f} MB: {content}"

    @contextlib.contextmanager
    def writing(self, name: str) -> Iterator[Draft]:
        """The draft takes the name, in place of any data set that has it, once the block has ended well."""
        with self._scratch() as scratch:
            draft = Draft(Path(scratch, "new"))
            draft.folder.mkdir()
            yield draft
            (draft.folder / MANIFEST).write_text(json.dumps(draft.manifest))
            with contextlib.suppress(FileNotFoundError):
                (self.folder / name).rename(Path(scratch, "old"))
            draft.folder.rename(self.folder / name)

    def remove(self, name: str) -> None:
        if not (self.folder / name).is_dir():
            raise StoreError(f"There is no data set {name}. There are: {', '.join(self.names()) or 'none'}.")
        with self._scratch() as scratch:
            (self.folder / name).rename(Path(scratch, "old"))

    def _scratch(self) -> tempfile.TemporaryDirectory[str]:
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            return tempfile.TemporaryDirectory(prefix=".draft-", dir=self.folder, ignore_cleanup_errors=True)
        except OSError as error:
            raise StoreError(
                f"Data sets cannot be kept in the data folder: {error.strerror}. Choose another --data-dir."
            ) from None
