"""What the routes work with."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends
from starlette.requests import HTTPConnection

from torchyard.assets.build import Build
from torchyard.runs.jobs import Jobs
from torchyard.runs.pool import Pool
from torchyard.runs.registry import Runs
from torchyard.store.packages import Packages
from torchyard.store.standard import StandardSets


@dataclass(frozen=True)
class Services:
    build: Build
    pool: Pool
    runs: Runs
    jobs: Jobs
    packages: Packages
    standard_sets: StandardSets


async def _services(connection: HTTPConnection) -> Services:
    services: Services = connection.app.state.services
    return services


Injected = Annotated[Services, Depends(_services)]
