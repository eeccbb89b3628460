"""The page, and the files that it and the sandbox load."""

import asyncio

from fastapi import APIRouter, Request, Response

from torchyard.assets.build import Build
from torchyard.assets.pages import READ, check_build, document, page_policy, rooted, send_file
from torchyard.assets.reference import reference_file
from torchyard.http.features import Injected

router = APIRouter(include_in_schema=False)


@router.api_route("/", methods=READ)
async def page(request: Request, build: Injected[Build]) -> Response:
    return document(rooted(build.index, request), page_policy(request))


@router.api_route("/examples/{name}", methods=READ)
async def example_page(name: str, request: Request, build: Injected[Build]) -> Response:
    # The page itself explains an unknown name, and offers the others.
    status = 200 if name in build.examples else 404
    return document(rooted(build.index, request), page_policy(request), status)


@router.api_route("/assets/{path:path}", methods=READ)
async def page_asset(path: str, request: Request, build: Injected[Build]) -> Response:
    return await send_file(request, build.page_assets.get(path))


@router.get("/runtime/{name}/reference.json")
async def reference(name: str, request: Request, build: Injected[Build]) -> Response:
    """The names, signatures and summaries that the editor completes from."""
    check_build(name, build)
    return await send_file(request, await asyncio.to_thread(reference_file, name))


@router.api_route("/runtime/{name}/{path:path}", methods=READ)
async def runtime_file(name: str, path: str, request: Request, build: Injected[Build]) -> Response:
    check_build(name, build)
    return await send_file(request, build.runtime.get(path))
