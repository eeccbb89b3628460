"""`torchyard datasets`: data that the operator adds once, for every run."""

import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from torchyard.cli.options import DataDir
from torchyard.db import StoreError, naming_file_errors
from torchyard.settings import default_data_dir, mirror

if TYPE_CHECKING:
    from torchyard.datasets.store import Datasets

app = typer.Typer(help="Manage the data sets that every run can read.", no_args_is_help=True)

_say = partial(print, file=sys.stderr, flush=True)


def _datasets(data_dir: Path | None) -> "Datasets":
    from torchyard.datasets.store import Datasets, datasets_folder

    return Datasets(datasets_folder(data_dir or default_data_dir()))


@app.command()
@naming_file_errors()
def add(
    name: Annotated[str, typer.Argument(help="Any name, or one of mnist, fashion-mnist and cifar10.")],
    path: Annotated[
        Path | None,
        typer.Argument(
            help="A folder of pictures, an .npz file or a standard set's files. None downloads those."
        ),
    ] = None,
    size: Annotated[
        int | None, typer.Option(min=1, help="Shrink pictures until their shorter side has this many pixels.")
    ] = None,
    skip_bad: Annotated[bool, typer.Option("--skip-bad", help="Leave out unreadable pictures.")] = False,
    replace: Annotated[bool, typer.Option("--replace", help="Replace the data set of this name.")] = False,
    data_dir: DataDir = None,
) -> None:
    """Add a data set. A running server has it at once."""
    from torchyard.datasets import formats, pictures, standard
    from torchyard.datasets.store import checked_name

    datasets, name = _datasets(data_dir), checked_name(name)
    if datasets.has(name) and not (replace and path):
        raise StoreError(f"There is a data set {name} already. To replace it, give a path and --replace.")
    if path is not None and not path.exists():
        raise StoreError(f"There is no file or folder {path}.")
    if (size or skip_bad) and (name in standard.STANDARD or path is None or not path.is_dir()):
        raise StoreError("--size and --skip-bad are only for a folder of pictures.")
    if path is None:
        _download(datasets, name)
    elif name in standard.STANDARD:
        standard.add_standard(datasets, name, path)
    else:
        with datasets.writing(name) as draft:
            if path.is_dir():
                pictures.add_pictures(draft, path, size=size, skip_bad=skip_bad, say=_say)
            else:
                for key, array in formats.read_npz(path):
                    draft.add_array(key, array)
    print(f"Added {name}, {datasets.describe(name)}")


def _download(datasets: "Datasets", name: str) -> None:
    from torchyard.datasets.standard import STANDARD, StandardSets

    if name not in STANDARD:
        raise StoreError(
            f"Give the folder or .npz file to add. Only {', '.join(STANDARD)} can be downloaded."
        )
    sets = StandardSets(datasets, mirror("TORCHYARD_DATASET_MIRROR"))
    while (progress := sets.poll(name, 2))["state"] == "downloading":
        _say(f"Downloaded {progress['done'] / 1e6:.1f} of {progress['total'] / 1e6:.1f} MB")
    if progress["state"] == "failed":
        raise StoreError(progress["detail"])


@app.command("list")
def list_datasets(data_dir: DataDir = None) -> None:
    """List the data sets."""
    datasets = _datasets(data_dir)
    for name in datasets.names():
        print(f"{name:<20} {datasets.describe(name)}")


@app.command()
@naming_file_errors()
def remove(name: str, data_dir: DataDir = None) -> None:
    """Remove a data set. Runs that have it open go on."""
    from torchyard.datasets.store import checked_name

    _datasets(data_dir).remove(checked_name(name))
    print(f"Removed {name}.")
