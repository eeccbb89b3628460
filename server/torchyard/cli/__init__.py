"""The `torchyard` command. Each subcommand imports what it needs when it is chosen, to start quickly."""

import enum
import sys
from pathlib import Path
from typing import Annotated

import typer

from torchyard.assets import AssetError
from torchyard.backup import lock
from torchyard.cli import backups, datasets, packages
from torchyard.cli.errors import CommandError
from torchyard.cli.options import DatabaseUrl, DataDir
from torchyard.db import StoreError
from torchyard.settings import Settings, SettingsError, Site, default_data_dir, stored_token

_INTERRUPTED = 130

app = typer.Typer(
    help="A PyTorch playground: Python in the browser, tensors on this machine.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.add_typer(datasets.app, name="datasets")
app.add_typer(packages.app, name="packages")


class Device(enum.StrEnum):
    AUTO = "auto"
    CPU = "cpu"
    CUDA = "cuda"
    MPS = "mps"


DeviceOption = Annotated[
    Device, typer.Option(envvar="TORCHYARD_DEVICE", help="auto is CUDA where it works, else the CPU.")
]


@app.command()
def serve(
    host: Annotated[
        str, typer.Option(envvar="TORCHYARD_HOST", help="The address to listen on.")
    ] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(envvar="TORCHYARD_PORT", min=0, max=65535, help="0 takes any free port.")
    ] = 8765,
    device: DeviceOption = Device.AUTO,
    data_dir: DataDir = None,
    database_url: DatabaseUrl = None,
    token: Annotated[
        str | None, typer.Option(envvar="TORCHYARD_TOKEN", help="Use this in place of the stored token.")
    ] = None,
    no_open: Annotated[
        bool, typer.Option("--no-open", envvar="TORCHYARD_NO_OPEN", help="Do not open a browser.")
    ] = False,
    allow_unconfined: Annotated[
        bool,
        typer.Option(
            "--allow-unconfined",
            envvar="TORCHYARD_ALLOW_UNCONFINED",
            help="Listen beyond this machine even where engines cannot be confined.",
        ),
    ] = False,
    public: Annotated[
        bool,
        typer.Option("--public", envvar="TORCHYARD_PUBLIC", help="Let anyone run, under tighter limits."),
    ] = False,
    url: Annotated[
        str | None,
        typer.Option(
            envvar="TORCHYARD_URL", help="Where people reach the server, such as a proxy's address and path."
        ),
    ] = None,
    log: Annotated[
        str | None,
        typer.Option(
            envvar="TORCHYARD_LOG",
            metavar="FILE",
            help="Write events here as JSON lines; - is standard error.",
        ),
    ] = None,
    ray: Annotated[
        str | None,
        typer.Option(
            envvar="TORCHYARD_RAY",
            metavar="ADDRESS",
            help="Run engines on the Ray cluster at HOST:PORT, or auto.",
        ),
    ] = None,
) -> None:
    """Serve the playground, and print the link that opens it."""
    from torchyard.cli.serving import run_server

    data_dir = data_dir or default_data_dir()
    with lock.serving(data_dir):
        if token is None:
            token = stored_token(data_dir)
        run_server(
            Settings(
                token,
                host,
                port,
                device.value,
                data_dir,
                database_url,
                allow_unconfined=allow_unconfined,
                public=public,
                site=Site.parse(url) if url else None,
                log=log,
                ray=ray or None,
            ),
            open_browser=not no_open,
        )


@app.command()
def run(
    path: Annotated[
        Path, typer.Argument(help="A script, a notebook, or a folder with main.py or a single one.")
    ],
    args: Annotated[list[str] | None, typer.Argument(help="The script's own arguments, after --.")] = None,
    server: Annotated[
        str | None,
        typer.Option(envvar="TORCHYARD_SERVER", metavar="LINK", help="The link that `serve` printed."),
    ] = None,
    frames: Annotated[
        int | None,
        typer.Option(envvar="TORCHYARD_FRAMES", min=0, help="End after this many calls of update and draw."),
    ] = None,
    output: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a copy of the notebook, with its outputs.")
    ] = None,
    device: DeviceOption = Device.AUTO,
    data_dir: DataDir = None,
) -> None:
    """Run a script or a notebook with no browser. It prints and exits as it would under `python`."""
    from torchyard.cli.running import run_script

    sys.exit(
        run_script(
            path,
            args or [],
            link=server,
            frames=frames,
            output=output,
            device=device.value,
            data_dir=(data_dir or default_data_dir()).absolute(),
        )
    )


@app.command()
def check(device: DeviceOption = Device.AUTO) -> None:
    """Find out whether this machine can serve a class. Exits with 0 only if every trial passed."""
    from torchyard.check import run_check
    from torchyard.runs.settings import read_policy

    sys.exit(run_check(device.value, read_policy()))


app.command()(backups.backup)
app.command()(backups.restore)


def main() -> None:
    try:
        app(prog_name="torchyard")
    except (CommandError, SettingsError, AssetError, StoreError) as error:
        print(f"torchyard: {error}", file=sys.stderr)
        sys.exit(error.status if isinstance(error, CommandError) else 1)
    except SystemExit as request:
        if request.code != _INTERRUPTED:
            raise
        # Python ends by the signal itself after an unhandled interrupt, which also stops a shell's loop.
        sys.excepthook = lambda *_: None
        raise KeyboardInterrupt from None
