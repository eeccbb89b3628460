"""Puts the routes together behind the guard."""

from functools import partial

from fastapi import FastAPI
from starlette.types import ASGIApp

from torchyard.admin import routes as oversight
from torchyard.api import reference
from torchyard.api.services import Services
from torchyard.assets import catalog
from torchyard.assets import routes as pages
from torchyard.classroom import join_routes, link_routes
from torchyard.classroom import routes as lessons
from torchyard.datasets import routes
from torchyard.federated import proxy
from torchyard.federated import routes as experiments
from torchyard.http import openapi
from torchyard.http.guard import Guard
from torchyard.http.problems import answer_errors_with_problems
from torchyard.jobs import routes as jobs
from torchyard.packages import routes as packages
from torchyard.runs import relay
from torchyard.runs import routes as runs
from torchyard.settings import Settings
from torchyard.shares import pages as share_pages
from torchyard.shares import routes as shares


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
        join_routes.router,
        link_routes.router,
        lessons.router,
        oversight.router,
        routes.router,
        experiments.router,
        proxy.router,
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
