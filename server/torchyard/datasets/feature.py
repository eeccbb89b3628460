"""Lets a script ask the server to download a standard data set."""

from pathlib import Path

from torchyard.datasets import routes
from torchyard.datasets.standard import StandardSets
from torchyard.datasets.store import Datasets, datasets_folder
from torchyard.http.features import Access, Feature
from torchyard.runs.feature import RUN_PATH
from torchyard.runs.registry import Runs
from torchyard.settings import mirror


def datasets_feature(data_dir: Path, runs: Runs) -> Feature:
    runs.script_folders.append("datasets")
    return Feature(
        api=[routes.router],
        access={Access.SANDBOX: f"{RUN_PATH}/datasets/[^/]+"},
        services=[StandardSets(Datasets(datasets_folder(data_dir)), mirror("TORCHYARD_DATASET_MIRROR"))],
    )
