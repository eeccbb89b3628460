"""How documents and a build's files are sent."""

import asyncio
import re

from fastapi import Request, Response
from fastapi.responses import HTMLResponse

from torchyard.assets.build import PAGE_MISSING, Build, File
from torchyard.http.problems import Problem
from torchyard.http.sites import root_of, site_of

IMMUTABLE = "public, max-age=31536000, immutable"
READ = ["GET", "HEAD"]
_PAGE_FILE = re.compile(r'="\.?/assets/')
_ACCEPTS_GZIP = re.compile(r"\bgzip\b(?!\s*;\s*q=0(\.0*)?\s*(,|$))")

_PAGE_POLICY = """
    default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob: https:;
    media-src data:; font-src 'self'; connect-src 'self' https: http:; frame-src {site}/sandbox/;
    base-uri 'none'; form-action 'none'
"""


def check_build(name: object, build: Build, status: int = 404) -> None:
    if name != build.name:
        raise Problem(
            status, "stale-build", "The server was updated after this page loaded. Reload the page."
        )


def accepts_gzip(request: Request) -> bool:
    return bool(_ACCEPTS_GZIP.search(request.headers.get("accept-encoding", "")))


def page_policy(request: Request, *, frameable: bool = False) -> str:
    return _PAGE_POLICY.format(site=site_of(request)).rstrip() + (
        "" if frameable else "; frame-ancestors 'none'"
    )


def rooted(page: str | None, request: Request) -> str:
    """A built page names its files relative to the root, but is served at other paths too."""
    if page is None:
        raise Problem(503, "page-missing", PAGE_MISSING)
    return _PAGE_FILE.sub(f'="{root_of(request)}/assets/', page)


def document(html: str, policy: str, status: int = 200) -> Response:
    headers = {
        "Content-Security-Policy": " ".join(policy.split()),
        "Cache-Control": "no-cache",
        # A run can write a link, and the name of its host could carry what the run has read.
        "X-DNS-Prefetch-Control": "off",
    }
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
