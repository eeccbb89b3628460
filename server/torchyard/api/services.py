"""What the routes work with."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends
from starlette.requests import HTTPConnection

from torchyard.assets.build import Build
from torchyard.runs.jobs import Jobs
from torchyard.runs.pool import Pool
from torchyard.runs.registry import Runs


@dataclass(frozen=True)
class Services:
    build: Build
    pool: Pool
    runs: Runs
    jobs: Jobs


async def _services(connection: HTTPConnection) -> Services:
    services: Services = connection.app.state.services
    return services


Injected = Annotated[Services, Depends(_services)]
