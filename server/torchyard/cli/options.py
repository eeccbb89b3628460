"""Options that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

DataDir = Annotated[
    Path | None,
    typer.Option(
        envvar="TORCHYARD_DATA_DIR", help="Where the token, shares, jobs, data sets and packages are kept."
    ),
]
