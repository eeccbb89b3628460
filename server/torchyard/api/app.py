"""Puts the routes together behind the guard."""

from functools import partial

from fastapi import FastAPI
from starlette.types import ASGIApp

from torchyard.api import (
    catalog,
    datasets,
    experiment_gate,
    experiments,
    jobs,
    joining,
    lessons,
    links,
    openapi,
    oversight,
    packages,
    pages,
    reference,
    relay,
    runs,
    share_pages,
    shares,
)
from torchyard.api.guard import Guard
from torchyard.api.problems import answer_errors_with_problems
from torchyard.api.services import Services
from torchyard.settings import Settings


def create_app(settings: Settings, services: Services) -> ASGIApp:
    app = FastAPI(
        title="Torchyard",
        version="1",
        description="Train by REST, and share projects. The token is in the link that `torchyard serve` prints.",
        routes=relay.routes(services.runs),  # first, since they are the hot path
        openapi_url="/api/v1/openapi.json",
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
    )
    app.state.services = services
    answer_errors_with_problems(app)
    app.openapi = partial(openapi.describe, app)  # type: ignore[method-assign]
    for router in (
        jobs.router,
        shares.router,
        joining.router,
        links.router,
        lessons.router,
        oversight.router,
        datasets.router,
        experiments.router,
        experiment_gate.router,
        openapi.router,
    ):
        app.include_router(router, prefix="/api/v1")
    app.include_router(catalog.router, prefix="/api/v1", tags=["catalog"])
    app.include_router(runs.router, prefix="/api/v1", tags=["runs"])
    app.include_router(oversight.metrics_router)
    app.include_router(share_pages.router)
    app.include_router(packages.router)  # before the runtime's other files, which match any path
    app.include_router(reference.router)
    app.include_router(pages.router)
    return Guard(app, settings, services)
