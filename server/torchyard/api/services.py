"""What the routes work with."""

import asyncio
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends
from starlette.requests import HTTPConnection

from torchyard.accounts.events import Events
from torchyard.accounts.uploads import Uploads
from torchyard.api.rates import Rate
from torchyard.assets.build import Build
from torchyard.classroom.links import Links
from torchyard.classroom.revocation import keep_ending_revoked
from torchyard.classroom.store import Lessons
from torchyard.datasets.standard import StandardSets
from torchyard.db import items
from torchyard.db.database import Database
from torchyard.federated.experiments import Experiments
from torchyard.jobs.runner import Jobs
from torchyard.packages.store import Packages
from torchyard.pool.base import Pool
from torchyard.runs.registry import Runs
from torchyard.settings import Limits, Settings
from torchyard.shares.store import Shares


@dataclass(frozen=True)
class Services:
    build: Build
    pool: Pool
    runs: Runs
    jobs: Jobs
    packages: Packages
    standard_sets: StandardSets
    limits: Limits
    database: Database
    shares: Shares
    share_rate: Rate
    job_rate: Rate
    uploads: Uploads
    settings: Settings
    links: Links
    lessons: Lessons
    join_rate: Rate
    """By network address, which a whole class may share."""
    hand_in_rate: Rate
    events: Events
    experiments: Experiments
    experiment_rate: Rate

    async def do_chores(self) -> None:
        """Until cancelled."""
        await asyncio.gather(
            self.runs.tend(),
            self.jobs.tend(),
            self.experiments.tend(),
            items.sweep(self.database),
            keep_ending_revoked(self.links, self.runs, self.jobs),
        )

    def close(self) -> None:
        self.database.close()
        self.events.close()


async def _services(connection: HTTPConnection) -> Services:
    services: Services = connection.app.state.services
    return services


Injected = Annotated[Services, Depends(_services)]
