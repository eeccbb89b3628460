"""Whoever may run here may join an experiment, with a token or through a run's script."""

from functools import partial

from torchyard.db.database import Database
from torchyard.federated import pages, proxy, routes
from torchyard.federated.experiments import Experiments
from torchyard.federated.settings import ExperimentSettings
from torchyard.federated.store import KIND, PAST_KIND, ExperimentStore
from torchyard.federated.tables import experiments as table
from torchyard.http.features import Access, Feature
from torchyard.http.stored import StoredKind, named_by
from torchyard.runs.feature import RUN_PATH
from torchyard.runs.registry import Runs
from torchyard.shares.store import Shares


def federated_feature(database: Database, runs: Runs, shares: Shares) -> Feature:
    experiments = Experiments(ExperimentStore(database, ExperimentSettings()), runs)
    experiments.store.apply_term()
    runs.script_folders.append("experiments")
    shares.successors.append(partial(pages.latest_share, experiments.store))

    async def remove(item: str) -> None:
        await experiments.remove(await experiments.find(item))

    names = named_by(table.c.id, table.c.name)
    return Feature(
        api=[routes.router, proxy.router],
        pages=[pages.router],
        access={
            Access.RUNNER: "/api/v1/(experiments(/.+)?|runs/[^/]+/permit)",
            Access.OPEN: "/experiments/[^/]+",
            Access.SANDBOX: f"{RUN_PATH}/experiments/.+",
        },
        services=[experiments],
        stored={
            KIND: StoredKind("Experiments", names, remove),
            PAST_KIND: StoredKind("Past experiments", names, remove),
        },
        tasks=[experiments.maintain],
    )
