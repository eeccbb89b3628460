"""The OpenAPI description."""

from collections.abc import Callable
from typing import Any

from fastapi import FastAPI, Response
from pydantic import BaseModel

from torchyard.http.features import Access
from torchyard.http.handlers import MEDIA_TYPE, ProblemBody

_SCHEMAS = "#/components/schemas/"
_FILE = {"type": "string", "format": "binary"}


def schema_of(model: type[BaseModel]) -> dict[str, Any]:
    return model.model_json_schema(ref_template=_SCHEMAS + "{model}")


def json_body(model: type[BaseModel]) -> dict[str, Any]:
    """Describes the body of a route that reads it itself, as all do in order to limit its size."""
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": schema_of(model)}}}}


def binary_body(media_type: str) -> dict[str, Any]:
    return {"requestBody": {"required": True, "content": {media_type: {"schema": _FILE}}}}


def other_answer(media_type: str, schema: dict[str, Any] | None = None) -> dict[str, Any]:
    """A route's options for an answer that is not JSON. With no schema it is a file."""
    content = {media_type: {"schema": schema or _FILE}}
    return {"response_class": Response, "responses": {200: {"content": content}}}


def describe(app: FastAPI, access_to: Callable[[str], Access]) -> dict[str, Any]:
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
    for path, operations in description["paths"].items():
        for operation in operations.values():
            operation["responses"].pop("422", None)
            operation["responses"]["default"] = refusal
            if access_to(path) is Access.OPEN:
                operation["security"] = [{}, {"token": []}]
            for body in operation.get("requestBody", {}).get("content", {}).values():
                schemas |= body["schema"].pop("$defs", {})
    return description
