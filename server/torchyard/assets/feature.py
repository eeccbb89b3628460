"""The page, its runtime and the examples, which are open to anyone."""

import asyncio
import contextlib
from functools import partial

from torchyard.assets import api_docs, catalog, routes
from torchyard.assets.build import Build
from torchyard.http.features import Access, Feature


def assets_feature(build: Build) -> Feature:
    pages = r"/|/favicon\.ico|/assets/.+|/examples/[^/]+"
    api = r"/api/v1/(health|examples(/[^/]+)?|openapi\.json|docs(/[^/]+)?)"
    return Feature(
        api=[api_docs.router, catalog.router],
        pages=[routes.router],
        access={Access.OPEN: f"{pages}|{api}", Access.SANDBOX: "/runtime/.+"},
        services=[build],
        tasks=[partial(_compress_runtime, build)],
    )


async def _compress_runtime(build: Build) -> None:
    """Ahead of a new build's first visitor, who would wait seconds for it."""
    for file in build.runtime.values():
        with contextlib.suppress(OSError):  # a full disk is for that visitor's request to report
            await asyncio.to_thread(getattr, file, "gzipped")
