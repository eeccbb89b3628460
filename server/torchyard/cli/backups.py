"""`torchyard backup` and `torchyard restore`."""

import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from torchyard.cli.errors import CommandError
from torchyard.cli.options import DatabaseUrl, DataDir
from torchyard.db import naming_file_errors
from torchyard.settings import default_data_dir, describe_size

if TYPE_CHECKING:
    from tqdm import tqdm

_PARTLY_DONE = 3


@naming_file_errors()
def backup(
    file: Annotated[Path, typer.Argument(help="The archive to write. It may replace an earlier backup.")],
    data_dir: DataDir = None,
    database_url: DatabaseUrl = None,
    log: Annotated[
        str | None,
        typer.Option(envvar="TORCHYARD_LOG", metavar="FILE", help="The server's log, if it lies elsewhere."),
    ] = None,
) -> None:
    """Write all that is stored to one archive. The server may go on serving."""
    from torchyard.backup.making import back_up

    data_dir = (data_dir or default_data_dir()).resolve()
    log_file = None if log in (None, "-") else Path(str(log)).resolve()
    with _begin("Backing up") as progress:
        faults = back_up(file.resolve(), data_dir, database_url, log_file, progress)
    source = f"{data_dir} and the database of --database-url" if database_url else data_dir
    print(f"Backed up {source} to {file}, {describe_size(file.stat().st_size)}.")
    if faults:
        lead = "The backup holds everything else, but these large files were already lost from the store:"
        raise CommandError("\n".join([lead, *faults]), _PARTLY_DONE)


@naming_file_errors()
def restore(
    file: Annotated[Path, typer.Argument(help="An archive from `torchyard backup`.")],
    data_dir: DataDir = None,
    database_url: DatabaseUrl = None,
) -> None:
    """Fill a new data folder and database from a backup."""
    from torchyard.backup import restoring

    data_dir = (data_dir or default_data_dir()).resolve()
    with _begin("Restoring") as progress:
        made = restoring.restore(file.resolve(), data_dir, database_url, progress).made.astimezone()
    print(f"Restored the backup of {made:%Y-%m-%d %H:%M %Z} into {data_dir}. You can start the server.")


def _begin(doing: str) -> "tqdm":
    from tqdm import tqdm

    for request in (signal.SIGTERM, signal.SIGHUP):  # so that half-written files are cleared away
        if signal.getsignal(request) != signal.SIG_IGN:
            signal.signal(request, lambda number, _: sys.exit(128 + number))
    seconds = 0.2 if sys.stderr.isatty() else 5
    return tqdm(desc=doing, unit="B", unit_scale=True, unit_divisor=1024, mininterval=seconds)
