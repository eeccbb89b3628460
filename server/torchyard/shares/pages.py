"""A share's page and its embed, with the tags from which chat apps make a preview; and an experiment's link."""

import html
import re
from urllib.parse import urlencode

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from torchyard.api.services import Injected
from torchyard.assets.build import PAGE_MISSING
from torchyard.assets.routes import READ, document, page_policy, rooted
from torchyard.http.problems import Problem
from torchyard.http.sites import root_of, site_of
from torchyard.shares.routes import NO_SUCH_SHARE, ShareSummary, summarise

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
async def share_page(share_id: str, request: Request, services: Injected) -> Response:
    return await _page("s", share_id, request, services, services.build.index, page_policy(request))


@router.api_route("/embed/{share_id}", methods=READ)
async def embed_page(share_id: str, request: Request, services: Injected) -> Response:
    return await _page(
        "embed", share_id, request, services, services.build.embed, page_policy(request, frameable=True)
    )


@router.api_route("/experiments/{experiment_id}", methods=READ)
async def experiment_page(experiment_id: str, request: Request, services: Injected) -> Response:
    """A share never changes, so this link, which stays, leads to the experiment's latest one."""
    return await _to_latest("s", experiment_id, None, request, services)


async def _to_latest(
    route: str, experiment_id: str, gone: str | None, request: Request, services: Injected
) -> Response:
    """The address names the experiment, so that a reload finds it after this share has been replaced."""
    record = await services.experiments.store.get(experiment_id)
    if record is None or record.share in (None, gone):
        return document(_MISSING_PAGE, _MISSING_POLICY, 404)
    query = urlencode({**request.query_params, "experiment": record.id})
    return RedirectResponse(f"{root_of(request)}/{route}/{record.share}?{query}")


async def _page(
    route: str, share_id: str, request: Request, services: Injected, page: str | None, policy: str
) -> Response:
    share = await services.shares.get(share_id)
    if share is None:
        return await _to_latest(
            route, request.query_params.get("experiment", ""), share_id, request, services
        )
    if page is None:
        raise Problem(503, "page-missing", PAGE_MISSING)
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
