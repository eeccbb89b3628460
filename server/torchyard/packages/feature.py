"""Serves packages as part of the runtime."""

from pathlib import Path

from torchyard.http.features import Feature
from torchyard.packages import routes
from torchyard.packages.store import Packages
from torchyard.settings import mirror


def packages_feature(data_dir: Path) -> Feature:
    return Feature(pages=[routes.router], services=[Packages(data_dir, mirror("TORCHYARD_PACKAGE_MIRROR"))])
