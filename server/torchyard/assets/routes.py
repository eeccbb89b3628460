"""The page, the sandbox's document, and the files that they load."""

import asyncio
import re

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse

from torchyard.api.services import Injected
from torchyard.assets.build import PAGE_MISSING, Build, File
from torchyard.http.problems import Problem
from torchyard.http.sites import root_of, site_of
from torchyard.runs.routes import checked_run_id

router = APIRouter(include_in_schema=False)

IMMUTABLE = "public, max-age=31536000, immutable"

READ = ["GET", "HEAD"]
_PAGE_FILE = re.compile(r'="\.?/assets/')
_ACCEPTS_GZIP = re.compile(r"\bgzip\b(?!\s*;\s*q=0(\.0*)?\s*(,|$))")

_PAGE_POLICY = """
    default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:;
    font-src 'self'; connect-src 'self' https: http:; frame-src {site}/sandbox/;
    base-uri 'none'; form-action 'none'
"""

# `sandbox` makes the document's origin opaque even when it is opened outside its frame. Any page may
# frame it, as an embed's host does: without a ticket it can do no more than that page's own frames could.
_SANDBOX_POLICY = """
    sandbox allow-scripts; default-src 'none';
    script-src {site}/runtime/ blob: 'wasm-unsafe-eval'; worker-src data:;
    connect-src {site}/runtime/ {site}{run}/exchange {socket_site}{run}/socket {site}{run}/datasets/
        {site}{run}/experiments/;
    base-uri 'none'; form-action 'none'
"""

_SANDBOX_DOCUMENT = """<!doctype html>
<meta charset="utf-8">
<title>Torchyard sandbox</title>
<script src="{root}/runtime/{build}/sandbox.js"></script>
"""


@router.api_route("/", methods=READ)
@router.api_route("/class", methods=READ)
async def page(request: Request, services: Injected) -> Response:
    return _page(request, services.build)


@router.api_route("/examples/{name}", methods=READ)
async def example_page(name: str, request: Request, services: Injected) -> Response:
    # The page itself explains an unknown name, and offers the others.
    return _page(request, services.build, 200 if name in services.build.examples else 404)


@router.get("/sandbox/{run_id}")
async def sandbox(run_id: str, request: Request, services: Injected) -> Response:
    site = site_of(request)
    policy = _SANDBOX_POLICY.format(
        site=site,
        socket_site="ws" + site.removeprefix("http"),
        run=f"/api/v1/runs/{checked_run_id(run_id)}",
    )
    return document(_SANDBOX_DOCUMENT.format(root=root_of(request), build=services.build.name), policy)


@router.api_route("/assets/{path:path}", methods=READ)
async def page_asset(path: str, request: Request, services: Injected) -> Response:
    return await send_file(request, services.build.page_assets.get(path))


@router.api_route("/runtime/{build}/{path:path}", methods=READ)
async def runtime_file(build: str, path: str, request: Request, services: Injected) -> Response:
    check_build(build, services.build)
    return await send_file(request, services.build.runtime.get(path))


def check_build(name: str, build: Build) -> None:
    if name != build.name:
        raise Problem(404, "stale-build", "The server was updated after this page loaded. Reload the page.")


def accepts_gzip(request: Request) -> bool:
    return bool(_ACCEPTS_GZIP.search(request.headers.get("accept-encoding", "")))


def page_policy(request: Request, *, frameable: bool = False) -> str:
    return _PAGE_POLICY.format(site=site_of(request)).rstrip() + (
        "" if frameable else "; frame-ancestors 'none'"
    )


def _page(request: Request, build: Build, status: int = 200) -> Response:
    if build.index is None:
        raise Problem(503, "page-missing", PAGE_MISSING)
    return document(rooted(build.index, request), page_policy(request), status)


def rooted(page: str, request: Request) -> str:
    """A built page names its files relative to the root, but is served at other paths too."""
    return _PAGE_FILE.sub(f'="{root_of(request)}/assets/', page)


def document(html: str, policy: str, status: int = 200) -> Response:
    headers = {"Content-Security-Policy": " ".join(policy.split()), "Cache-Control": "no-cache"}
    return HTMLResponse(html, status, headers)


async def send_file(request: Request, file: File | None) -> Response:
    if file is None:
        raise Problem(404, "not-found", "There is no such file in this build.")
    headers = {"Cache-Control": IMMUTABLE, "Vary": "Accept-Encoding"}
    content = file.content
    if accepts_gzip(request):
        content = await asyncio.to_thread(lambda: file.gzipped)
        headers["Content-Encoding"] = "gzip"
    return Response(content, headers=headers, media_type=file.media_type)
