"""Puts the routes together behind the guard."""

from fastapi import FastAPI
from starlette.types import ASGIApp

from torchyard.api import catalog, datasets, jobs, packages, pages, reference, relay, runs
from torchyard.api.guard import Guard
from torchyard.api.problems import answer_errors_with_problems
from torchyard.api.services import Services
from torchyard.settings import Settings


def create_app(settings: Settings, services: Services) -> ASGIApp:
    app = FastAPI(
        title="Torchyard",
        routes=relay.routes(services.runs),  # first, since they are the hot path
        openapi_url="/api/v1/openapi.json",
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
    )
    app.state.services = services
    answer_errors_with_problems(app)
    for router in (catalog.router, runs.router, datasets.router, jobs.router):
        app.include_router(router, prefix="/api/v1")
    app.include_router(packages.router)  # before the runtime's other files, which match any path
    app.include_router(reference.router)
    app.include_router(pages.router)
    return Guard(app, settings)
