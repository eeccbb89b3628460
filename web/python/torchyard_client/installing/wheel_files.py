"""A wheel that is among the script's own files. The server hears only what it needs."""

import re
import sys
import zipfile
from pathlib import Path
from typing import NamedTuple

from torchyard.wire.packages import Wheel
from torchyard_client.installing.installer import InstallError, in_browser, is_fixed
from torchyard_client.installing.site import canonical, distributions

_NAME = re.compile(
    r"(?P<name>[^-]+)-(?P<version>[^-]+)(-\d[^-]*)?-[^-]+-(?P<abi>[^-]+)-(?P<platform>[^-]+)\.whl"
)


class WheelFile(NamedTuple):
    path: Path
    wheel: Wheel
    requires: list[str]


def read_wheel_file(path: Path) -> WheelFile:
    from importlib.metadata import PathDistribution

    if (parts := _NAME.fullmatch(path.name)) is None:
        raise InstallError("It is not named as a wheel is.")
    name, abi = canonical(parts["name"]), "cp{}{}".format(*sys.version_info)
    is_for_pyodide = in_browser() and parts["platform"].endswith("wasm32") and parts["abi"] in (abi, "abi3")
    if parts["platform"] != "any" and not is_for_pyodide:
        raise InstallError(
            "Only a wheel in pure Python, or in the page one for its Pyodide, installs from a file."
        )
    if name == "numpy" or (name in (installed := distributions()) and is_fixed(name, installed[name])):
        raise InstallError(f"Torchyard has its own {name}.")
    try:
        with zipfile.ZipFile(path) as archive:
            (record,) = (each for each in zipfile.Path(archive).iterdir() if each.name.endswith(".dist-info"))
            requires = PathDistribution(record).requires or []  # type: ignore[arg-type,unused-ignore]
    except OSError as error:
        raise InstallError(f"It cannot be opened: {error.strerror}.") from None
    except (zipfile.BadZipFile, ValueError):
        raise InstallError("It is damaged.") from None
    wheel = Wheel(
        name=name,
        version=parts["version"],
        file=path.name,
        sha256="",
        size=path.stat().st_size,
        source="file",
        install_dir="site",
        without_extensions=False,
    )
    return WheelFile(path, wheel, requires)
