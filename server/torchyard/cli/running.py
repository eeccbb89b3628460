"""`torchyard run`: the script runs in this process on our `torch`, joined to an engine elsewhere."""

import atexit
import importlib
import os
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from types import ModuleType

from torchyard import assets
from torchyard.assets.torch_sources import local_torch_sources, warn_of_untested_pytorch
from torchyard.cli.errors import CommandError
from torchyard.cli.own_cache import OwnCache
from torchyard.cli.own_engine import OwnEngine
from torchyard.cli.own_packages import OwnPackages
from torchyard.datasets.standard import StandardSets
from torchyard.datasets.store import Datasets, datasets_folder
from torchyard.settings import mirror
from torchyard.wire.connection import Connection

_USAGE_ERROR = 2


def run_script(
    path: Path,
    args: Sequence[str],
    *,
    link: str | None,
    frames: int | None,
    output: Path | None,
    device: str,
    data_dir: Path,
) -> int:
    entry = _find_entry(path)
    output = output and _check_output(entry, output)
    if not sys.flags.safe_path:
        del sys.path[0]  # the folder of our launcher; the script's own folder takes its place
    connection, torch_sources, services, source = (
        _use_own_engine(device, data_dir) if link is None else _use_server(link)
    )
    status: int = _client("terminal.script").run(
        entry,
        args,
        torch_sources,
        connection,
        frames=frames,
        output=output,
        services=services,
        download_source=source,
        package_source=OwnPackages(data_dir),
    )
    return status


def _client(module: str) -> ModuleType:
    """The client is data, not a package of ours, so it can only be imported by name."""
    if sys.path[:1] != [str(assets.CLIENT)]:
        sys.path.insert(0, str(assets.CLIENT))
    return importlib.import_module(f"torchyard_client.{module}")


def _find_entry(path: Path) -> Path:
    if path.is_dir():
        scripts, notebooks = sorted(path.glob("*.py")), sorted(path.glob("*.ipynb"))
        if notebooks and not any(script.name.startswith(("main", "train")) for script in scripts):
            scripts = notebooks  # as in the page, the modules beside a notebook are its helpers
        if main := next((script for script in scripts if script.stem == "main"), None):
            return main
        if len(scripts) != 1:
            found = ", ".join(script.name for script in scripts) or "no .py file"
            raise CommandError(
                f"{path} has no main.py. Name the file to run; it holds {found}.", _USAGE_ERROR
            )
        return scripts[0]
    if not os.access(path, os.R_OK):
        reason = "permission denied" if path.exists() else "no such file or folder"
        raise CommandError(f"Cannot open {path}: {reason}.", _USAGE_ERROR)
    return path


def _check_output(entry: Path, output: Path) -> Path:
    """Before the run, whose outputs would be lost. Gives a path that holds wherever the notebook goes."""
    target = output.resolve()
    if entry.suffix.lower() != ".ipynb":
        fault = f"--output is for a notebook, and {entry} is not an .ipynb file"
    elif target.is_dir():
        fault = f"Cannot write {output}: it is a folder"
    elif target.exists() and not target.is_file():
        fault = f"Cannot write {output}: it is not a plain file"
    elif target.exists() and target.samefile(entry):
        fault = f"--output would replace {entry} itself. Name another file"
    elif not target.parent.is_dir():
        fault = f"Cannot write {output}: there is no folder {output.parent}"
    elif not os.access(target.parent, os.W_OK):
        fault = f"Cannot write {output}: permission denied"
    else:
        return target
    raise CommandError(f"{fault}.", _USAGE_ERROR)


# Both clean up through `atexit`, so that the script's own threads and exit handlers still have an engine.


def _use_own_engine(device: str, data_dir: Path) -> tuple[Connection, Path, object, object]:
    warn_of_untested_pytorch()
    datasets = Datasets(datasets_folder(data_dir))
    engine = OwnEngine(device, datasets.folder)
    atexit.register(engine.close)
    # Before the client is on the path, while `torch` still means PyTorch.
    torch_sources = local_torch_sources()
    standard_sets = StandardSets(datasets, mirror("TORCHYARD_DATASET_MIRROR"))
    services = _client("transport.server").Services(poll_download=standard_sets.poll)
    return engine, torch_sources, services, OwnCache(data_dir)


def _use_server(link: str) -> tuple[Connection, Path, object, object]:
    from torchyard.cli.remote import RemoteServer

    server = RemoteServer(link)
    build = server.matching_build()
    run_id, ticket = server.start_run(build)
    atexit.register(server.stop_run, run_id)
    torch_sources = server.torch_sources(build)
    run_url = f"{server.address}/api/v1/runs/{run_id}"
    remote = _client("transport.server").Server(run_url, ticket, partial(server.permit, run_id))
    services = _client("transport.server").Services(remote, remote.poll_download)
    source = _client("downloads.client").ServerSource(remote, partial(server.permit_download, run_id))
    return _client("terminal.network").connect(run_url, ticket), torch_sources, services, source
