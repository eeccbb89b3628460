"""A page that shows the OpenAPI description, with nothing from another server."""

import asyncio
import functools
from importlib import resources

from fastapi import APIRouter, Request, Response

from torchyard.assets.build import File
from torchyard.assets.pages import document, send_file

router = APIRouter(include_in_schema=False)

_POLICY = """
    default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:;
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'
"""

_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Torchyard's REST API</title>
<link rel="icon" href="data:,">
<link rel="stylesheet" href="docs/swagger-ui.css">
<div id="api"></div>
<script src="docs/swagger-ui-bundle.js"></script>
<script src="docs/start.js"></script>
</html>
"""
_START = b'SwaggerUIBundle({ url: "openapi.json", dom_id: "#api", validatorUrl: null });\n'


@router.get("/docs")
async def docs_page() -> Response:
    return document(_PAGE, _POLICY)


@router.get("/docs/{name}")
async def docs_file(name: str, request: Request) -> Response:
    response = await send_file(request, (await asyncio.to_thread(_files)).get(name))
    response.headers["Cache-Control"] = "no-cache"  # these addresses name no build
    return response


@functools.cache
def _files() -> dict[str, File]:
    folder = resources.files("fastapi_offline") / "static"
    contents = {name: (folder / name).read_bytes() for name in ("swagger-ui.css", "swagger-ui-bundle.js")}
    return {name: File(name, content) for name, content in {**contents, "start.js": _START}.items()}
