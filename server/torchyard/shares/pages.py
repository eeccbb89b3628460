"""A share's page and its embed, with the tags from which chat apps make a preview."""

import html
import re
from urllib.parse import urlencode

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from torchyard.assets.build import Build
from torchyard.assets.pages import READ, document, page_policy, rooted
from torchyard.http.features import Injected
from torchyard.http.sites import root_of, site_of
from torchyard.shares.routes import NO_SUCH_SHARE, ShareSummary, summarise
from torchyard.shares.store import Shares

router = APIRouter(include_in_schema=False)

_TITLE = re.compile(r"<title>.*?</title>", re.DOTALL)

_MISSING_POLICY = "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'"
_MISSING_PAGE = f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>No such share · Torchyard</title>
<style>main {{ font: 1rem/1.5 system-ui, sans-serif; max-width: 32rem; margin: 15vh auto 0; padding: 0 1rem }}</style>
<main>
<h1>This link leads nowhere</h1>
<p>{NO_SUCH_SHARE} Whoever gave it to you can share the project again.</p>
<p><a href="../" target="_blank" rel="noopener">Open Torchyard</a></p>
</main>
</html>
"""


@router.api_route("/s/{share_id}", methods=READ)
async def share_page(
    share_id: str, request: Request, shares: Injected[Shares], build: Injected[Build]
) -> Response:
    return await _page("s", share_id, request, shares, build.index, page_policy(request))


@router.api_route("/embed/{share_id}", methods=READ)
async def embed_page(
    share_id: str, request: Request, shares: Injected[Shares], build: Injected[Build]
) -> Response:
    return await _page("embed", share_id, request, shares, build.embed, page_policy(request, frameable=True))


def redirect(request: Request, route: str, share_id: str | None, **query: str) -> Response:
    """To a share's page or embed, or else a page that says that there is none."""
    if share_id is None:
        return document(_MISSING_PAGE, _MISSING_POLICY, 404)
    return RedirectResponse(
        f"{root_of(request)}/{route}/{share_id}?{urlencode({**request.query_params, **query})}"
    )


async def _page(
    route: str, share_id: str, request: Request, shares: Shares, page: str | None, policy: str
) -> Response:
    share = await shares.get(share_id)
    if share is None:
        found = [await successor(request.query_params) for successor in shares.successors]
        return redirect(request, route, next((each for each in found if each not in (None, share_id)), None))
    head = _head(summarise(share, site_of(request)))
    return document(_TITLE.sub(lambda _: head, rooted(page, request), count=1), policy)


def _head(share: ShareSummary) -> str:
    title = share.title.strip() or share.entry
    description = share.description or "A PyTorch program that you can read, run and change in your browser."
    tags = {
        "og:type": "website",
        "og:site_name": "Torchyard",
        "og:title": title,
        "og:description": description,
        "og:url": share.url,
        "twitter:card": "summary" if share.preview is None else "summary_large_image",
        "twitter:title": title,
        "twitter:description": description,
        "description": description,
        "robots": "noindex",  # a link is for those who were given it
    }
    if share.preview is not None:
        tags |= {
            "og:image": share.preview.url,
            "og:image:type": "image/png",
            "og:image:width": str(share.preview.width),
            "og:image:height": str(share.preview.height),
            "twitter:image": share.preview.url,
        }
    lines = [
        f'<meta {"property" if name.startswith("og:") else "name"}="{name}" content="{html.escape(value)}" />'
        for name, value in tags.items()
    ]
    return "\n    ".join([f"<title>{html.escape(title)} · Torchyard</title>", *lines])
