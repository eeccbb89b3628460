"""Puts the features together behind the guard. Slow to import, as PyTorch is."""

import asyncio
from collections.abc import Callable, Sequence
from functools import partial

import uvicorn
from fastapi import FastAPI
from starlette.types import ASGIApp

from torchyard.accounts.auth import Authenticator
from torchyard.accounts.events import Events
from torchyard.accounts.people import Directory
from torchyard.accounts.settings import StoreSettings
from torchyard.accounts.uploads import Uploads
from torchyard.admin.feature import admin_feature
from torchyard.assets.build import Build
from torchyard.assets.feature import assets_feature
from torchyard.classroom.feature import classroom_feature
from torchyard.datasets.feature import datasets_feature
from torchyard.db import StoreError, StoreFull, StoreUnavailable, items
from torchyard.db.database import Database
from torchyard.downloads.feature import downloads_feature
from torchyard.downloads.scripts import Scripts
from torchyard.federated.feature import federated_feature
from torchyard.fetching.fetcher import Fetcher
from torchyard.http import openapi
from torchyard.http.features import Access, Feature, access_lookup
from torchyard.http.guard import Guard
from torchyard.http.handlers import Conversions, answer_errors_with_problems
from torchyard.http.problems import Problem
from torchyard.jobs.feature import jobs_feature
from torchyard.packages.feature import packages_feature
from torchyard.pool.base import EngineUnavailable, Pool
from torchyard.projects.feature import projects_feature
from torchyard.runs import relay
from torchyard.runs.feature import runs_feature
from torchyard.runs.registry import Runs
from torchyard.runs.settings import read_policy
from torchyard.runs.sockets import FloodproofSocket
from torchyard.settings import Settings
from torchyard.shares.feature import shares_feature
from torchyard.shares.settings import ShareSettings
from torchyard.shares.store import Shares
from torchyard.storage.feature import storage_feature
from torchyard.wire.frames import MAX_FRAME_BYTES

_ERRORS: Conversions = {
    EngineUnavailable: lambda error: Problem(503, "engine-unavailable", str(error)),
    items.Gone: lambda error: Problem(404, "gone", str(error)),
    StoreError: lambda error: Problem(500, "store-failed", str(error)),
    StoreFull: lambda error: Problem(507, "store-full", str(error)),
    StoreUnavailable: lambda error: Problem(503, "store-unavailable", str(error)),
}


class Application:
    def __init__(self, settings: Settings, build: Build, pool: Pool) -> None:
        """Waits for the database."""
        self.build = build
        runs = self.runs = Runs(pool, read_policy())
        database = self._database = Database(settings.database_url, settings.data_dir)
        events = self._events = Events(settings.log_file)
        shares, directory = Shares(database, ShareSettings()), Directory()
        downloads = downloads_feature(database, runs, Fetcher(settings.data_dir, store=StoreSettings()))
        common = settings, directory, events, Uploads()
        self._features = [
            jobs_feature(database, runs),
            shares_feature(shares),
            projects_feature(database, settings.data_dir, runs),
            classroom_feature(database, runs, directory, settings.token),
            admin_feature(),
            datasets_feature(settings.data_dir, runs),
            downloads,
            federated_feature(database, runs, shares),
            # Before the runtime's other files, which match any path.
            packages_feature(settings.data_dir, runs, downloads.service(Scripts)),
            assets_feature(build),
            runs_feature(runs, events),
            Feature(services=common, tasks=[partial(items.sweep, database)]),
        ]
        self._features.append(storage_feature(database, settings.data_dir, self._features))
        access_to, admit = access_lookup(self._features), Authenticator(settings, directory).admit
        routes = _routes(self._features, runs, access_to)
        self.config = _server_config(Guard(routes, settings, access_to, admit, events.refused))

    async def run_tasks(self) -> None:
        """Until cancelled."""
        await asyncio.gather(*(task() for feature in self._features for task in feature.tasks))

    async def shut_down(self, hurry: Callable[[], bool]) -> None:
        """Runs get a little time to finish, until `hurry` is true."""
        steps = (step() for feature in self._features for step in feature.on_shutdown)
        await asyncio.gather(*steps, self.runs.drain(hurry))
        await self.runs.pool.close()

    def close(self) -> None:
        self._database.close()
        self._events.close()


def _routes(features: Sequence[Feature], runs: Runs, access_to: Callable[[str], Access]) -> FastAPI:
    app = FastAPI(
        title="Torchyard",
        version="1",
        description="Train by REST, and share projects. The token is in the link that `torchyard serve` prints.",
        routes=relay.routes(runs),  # first, since they are the hot path
        openapi_url="/api/v1/openapi.json",
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
    )
    app.openapi = partial(openapi.describe, app, access_to)  # type: ignore[method-assign]
    app.state.services = {type(each): each for feature in features for each in feature.services}
    app.state.services[Pool] = runs.pool
    errors = dict(_ERRORS)
    for feature in features:
        errors |= feature.errors
        for router in feature.api:
            app.include_router(router, prefix="/api/v1")
        for router in feature.pages:
            app.include_router(router)
    answer_errors_with_problems(app, errors)
    return app


def _server_config(app: ASGIApp) -> uvicorn.Config:
    return uvicorn.Config(
        app,
        lifespan="off",
        log_config=None,
        access_log=False,
        server_header=False,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=3,
        ws=FloodproofSocket,
        ws_max_size=MAX_FRAME_BYTES,
        ws_per_message_deflate=False,  # tensors hardly compress, and it would run on the event loop
        ws_ping_timeout=60,
    )
