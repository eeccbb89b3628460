"""The OpenAPI description, and a page that shows it with nothing from another server."""

import asyncio
import functools
from importlib import resources
from typing import Any

from fastapi import APIRouter, FastAPI, Request, Response
from pydantic import BaseModel

from torchyard.assets.build import File
from torchyard.assets.routes import document, send_file
from torchyard.http.problems import MEDIA_TYPE, ProblemBody

router = APIRouter(include_in_schema=False)

OPEN: dict[str, Any] = {"security": [{}, {"token": []}]}
"""Marks a route that needs no token. The guard is what decides that."""

_SCHEMAS = "#/components/schemas/"
_OPEN_TAGS = {"catalog"}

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


def json_body(model: type[BaseModel]) -> dict[str, Any]:
    """Describes the body of a route that reads it itself, as all do in order to limit its size."""
    schema = model.model_json_schema(ref_template=_SCHEMAS + "{model}")
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}}


def other_answer(media_type: str, schema: dict[str, Any] | None = None) -> dict[str, Any]:
    """A route's options for an answer that is not JSON. With no schema it is a file."""
    content = {media_type: {"schema": schema or {"type": "string", "format": "binary"}}}
    return {"response_class": Response, "responses": {200: {"content": content}}}


def describe(app: FastAPI) -> dict[str, Any]:
    """FastAPI's description, with our token and our problems."""
    if app.openapi_schema is not None:
        return app.openapi_schema
    description = FastAPI.openapi(app)
    schemas = description["components"]["schemas"]
    schemas["Problem"] = ProblemBody.model_json_schema()
    del schemas["HTTPValidationError"], schemas["ValidationError"]
    description["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    description["security"] = [{"token": []}]
    refusal = {
        "description": "A refusal.",
        "content": {MEDIA_TYPE: {"schema": {"$ref": _SCHEMAS + "Problem"}}},
    }
    for operation in (each for path in description["paths"].values() for each in path.values()):
        operation["responses"].pop("422", None)
        operation["responses"]["default"] = refusal
        if _OPEN_TAGS & set(operation.get("tags", ())):
            operation |= OPEN
        for body in operation.get("requestBody", {}).get("content", {}).values():
            schemas |= body["schema"].pop("$defs", {})
    return description
