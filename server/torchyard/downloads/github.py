"""Opening a notebook from GitHub: the page, at Colab's form of address, and the files that it asks for."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import FileResponse
from starlette.background import BackgroundTask

from torchyard.accounts.auth import Caller
from torchyard.assets.build import Build
from torchyard.assets.pages import READ, document, page_policy, rooted
from torchyard.fetching.errors import Refused, TooLarge
from torchyard.fetching.fetcher import Fetcher
from torchyard.fetching.sites import check_listed, parse_url
from torchyard.http.features import Injected
from torchyard.http.problems import Problem
from torchyard.settings import MIB

router = APIRouter(tags=["downloads"])
pages = APIRouter(include_in_schema=False)

MAX_FILE_BYTES = 50 * MIB
_SITES = (
    "api.github.com/repos/",
    "raw.githubusercontent.com",
    "gist.githubusercontent.com",
    "media.githubusercontent.com",
)
_INERT = {"Content-Security-Policy": "sandbox; default-src 'none'", "Cache-Control": "no-store"}


@pages.api_route("/github/{path:path}", methods=READ)
@pages.api_route("/gist/{path:path}", methods=READ)
async def notebook_page(request: Request, build: Injected[Build]) -> Response:
    return document(rooted(build.index, request), page_policy(request))


@router.get("/github", response_class=FileResponse)
async def get_github_file(
    url: Annotated[str, Query(description="Of a raw file, or of a repository's part of GitHub's API.")],
    caller: Caller,
    fetcher: Injected[Fetcher],
) -> Response:
    """A public file from GitHub, through the cache that everyone here shares."""
    check_listed(parse_url(url), _SITES)
    try:
        file = await fetcher.fetch(url, caller, on_progress=lambda done, total: _check_size(total or done))
    except Refused as refusal:
        if refusal.origin_status == 404:
            raise Problem(404, "not-found", "GitHub has no such public file.") from None
        raise
    try:
        _check_size(file.size)
    except TooLarge:
        file.close()
        raise
    return FileResponse(
        file.path,
        headers=_INERT,
        media_type="application/octet-stream",
        background=BackgroundTask(file.close),
    )


def _check_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise TooLarge(f"That file is over {MAX_FILE_BYTES // MIB} MB, which is the most that a link brings.")
