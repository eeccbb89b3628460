"""`torchyard packages`: the operator's additions to the browser's set."""

import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from torchyard.cli.options import DataDir
from torchyard.db import naming_file_errors
from torchyard.settings import default_data_dir

if TYPE_CHECKING:
    from torchyard.packages.store import Packages

app = typer.Typer(help="Manage the packages that scripts in the browser can import.", no_args_is_help=True)


def _packages(data_dir: Path | None) -> "Packages":
    from torchyard.packages.store import Packages

    return Packages(data_dir or default_data_dir())


@app.command()
@naming_file_errors()
def add(
    source: Annotated[str, typer.Argument(help="A wheel, a source folder or archive, or a package's name.")],
    to_bytecode: Annotated[
        bool | None,
        typer.Option(
            "--compile/--no-compile", help="Compile it to bytecode. The default is to, if possible."
        ),
    ] = None,
    data_dir: DataDir = None,
) -> None:
    """Add a package. A running server offers it to the next run."""
    from torchyard.packages import building
    from torchyard.packages.store import BUILT_IN
    from torchyard.packages.wheels import read_wheel

    packages = _packages(data_dir)
    with tempfile.TemporaryDirectory() as scratch:
        wheel = building.wheel_for(source, Path(scratch))
        read_wheel(wheel)  # so that a bad one is refused in our words, not the compiler's
        if to_bytecode is not False:
            try:
                wheel = building.compiled(wheel, Path(scratch))
            except building.ToolMissing:
                if to_bytecode:
                    raise
        package = packages.add(wheel)
    print(f"Added {package.name} {package.version} ({package.file}). It has: {', '.join(package.imports)}.")
    if missing := sorted(set(package.depends) - packages.all().keys() - BUILT_IN):
        print(
            f"Warning: it needs {', '.join(missing)}, which the browser lacks unless the package index has it.",
            file=sys.stderr,
        )


@app.command("list")
def list_packages(
    everything: Annotated[bool, typer.Option("--all", help="Also list Pyodide's distribution.")] = False,
    data_dir: DataDir = None,
) -> None:
    """List the packages that need no download."""
    packages = _packages(data_dir)
    for name, (source, package) in sorted(packages.all().items()):
        here = packages.path(source, package).exists()
        if here or everything:
            print(f"{name:<30} {package.version:<16} {source}{'' if here else ', not downloaded yet'}")


@app.command()
@naming_file_errors()
def remove(name: str, data_dir: DataDir = None) -> None:
    """Remove a package that was added."""
    _packages(data_dir).remove(name)
    print(f"Removed {name}.")
