"""Serves packages as part of the runtime, and resolves what a run wants to install."""

from pathlib import Path

from torchyard.accounts.settings import StoreSettings
from torchyard.http.features import Access, Feature
from torchyard.packages import routes, script_routes
from torchyard.packages.planner import Planner
from torchyard.packages.script_routes import Downloads, Installs
from torchyard.packages.store import Packages
from torchyard.packages.targets import BROWSER
from torchyard.runs.feature import RUN_PATH
from torchyard.runs.registry import Runs
from torchyard.settings import mirror


def packages_feature(data_dir: Path, runs: Runs, downloads: Downloads) -> Feature:
    store = Packages(data_dir, mirror("TORCHYARD_PACKAGE_MIRROR"))
    planner = Planner(data_dir, BROWSER, store, StoreSettings())
    runs.script_folders.append("packages")
    return Feature(
        api=[script_routes.router],
        pages=[routes.router],
        access={Access.SANDBOX: f"{RUN_PATH}/packages/.+"},
        services=[store, Installs(runs, planner, store, downloads)],
    )
