"""The document in which a script runs, whose policy lets it reach the runtime and its own run alone."""

import base64
import hashlib

from fastapi import APIRouter, Request, Response

from torchyard.assets.build import PAGE_MISSING, Build
from torchyard.assets.pages import document
from torchyard.http.features import Injected
from torchyard.http.problems import Problem
from torchyard.http.sites import site_of
from torchyard.runs.registry import Runs
from torchyard.runs.routes import checked_run_id

router = APIRouter(include_in_schema=False)

# `sandbox` makes the document's origin opaque even when it is opened outside its frame. Any page may
# frame it, as an embed's host does: without a ticket it can do no more than that page's own frames could.
_SANDBOX_POLICY = """
    sandbox allow-scripts; default-src 'none';
    script-src 'sha256-{script_hash}' {site}/runtime/ blob: 'wasm-unsafe-eval'; worker-src data:;
    connect-src {site}/runtime/ {site}{run}/exchange {socket_site}{run}/socket {more};
    base-uri 'none'; form-action 'none'
"""

_SANDBOX_DOCUMENT = """<!doctype html>
<meta charset="utf-8">
<title>Torchyard sandbox</title>
<script>{script}</script>
"""


@router.get("/sandbox/{run_id}")
async def sandbox(run_id: str, request: Request, runs: Injected[Runs], build: Injected[Build]) -> Response:
    site, run = site_of(request), f"/api/v1/runs/{checked_run_id(run_id)}"
    if "sandbox.js" not in build.runtime:
        raise Problem(503, "page-missing", PAGE_MISSING)
    # Inline, since the frame has no cache and would wait for it at each start.
    script = build.runtime["sandbox.js"].content
    policy = _SANDBOX_POLICY.format(
        script_hash=base64.b64encode(hashlib.sha256(script).digest()).decode(),
        site=site,
        socket_site="ws" + site.removeprefix("http"),
        run=run,
        more=" ".join(f"{site}{run}/{folder}/" for folder in runs.script_folders),
    )
    return document(_SANDBOX_DOCUMENT.format(script=script.decode()), policy)
