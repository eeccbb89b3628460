"""What the routes work with."""

import asyncio
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends
from starlette.requests import HTTPConnection

from torchyard.api.events import Events
from torchyard.api.rates import Rate
from torchyard.api.revoking import keep_ending_revoked
from torchyard.api.uploads import Uploads
from torchyard.assets.build import Build
from torchyard.federated.experiments import Experiments
from torchyard.runs.jobs import Jobs
from torchyard.runs.pool import Pool
from torchyard.runs.registry import Runs
from torchyard.settings import Limits, Settings
from torchyard.store import items
from torchyard.store.database import Database
from torchyard.store.lessons import Lessons
from torchyard.store.links import Links
from torchyard.store.packages import Packages
from torchyard.store.shares import Shares
from torchyard.store.standard import StandardSets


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
