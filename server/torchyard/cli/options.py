"""Options that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

DataDir = Annotated[
    Path | None,
    typer.Option(
        envvar="TORCHYARD_DATA_DIR", help="Where the token, people's work, data sets and packages are kept."
    ),
]
DatabaseUrl = Annotated[
    str | None,
    typer.Option(
        envvar="TORCHYARD_DATABASE_URL",
        metavar="URL",
        help="A PostgreSQL database, in place of SQLite in the data folder.",
    ),
]
