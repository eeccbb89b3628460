"""Every request body is read here, so none is read without a limit."""

import asyncio
import base64
import itertools
import json
import re
import unicodedata
from collections.abc import AsyncIterator
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError
from starlette.requests import ClientDisconnect, Request

from torchyard.http.problems import Problem, invalid, invalid_fields

Model = TypeVar("Model", bound=BaseModel)

MAX_TITLE_LENGTH = 200
_READ_SECONDS = 120.0
_SMALL_BYTES = 2**16
_LARGE_BYTES = 16 * 2**20
_JSON_VALUE = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[\[{,]', re.DOTALL)


class Strict(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False)


async def read_body(request: Request, limit: int, refusal: str = "") -> bytes:
    """`refusal` is for a route that can say more of its limit than the number."""
    check_size(int(request.headers.get("content-length", 0)), limit, refusal)
    chunks, size = [], 0
    try:
        async with asyncio.timeout(_READ_SECONDS):
            async for chunk in request.stream():
                size += len(chunk)
                check_size(size, limit, refusal)
                chunks.append(chunk)
    except (TimeoutError, ClientDisconnect):
        raise Problem(
            408, "incomplete", f"The body did not arrive within {_READ_SECONDS:g} seconds."
        ) from None
    return b"".join(chunks) if size < _LARGE_BYTES else await asyncio.to_thread(b"".join, chunks)


async def stream_body(request: Request) -> AsyncIterator[bytes]:
    """For a body that is too large to hold, and whose Content-Length has been checked. It may be slow."""
    chunks = request.stream()
    try:
        while chunk := await asyncio.wait_for(anext(chunks), _READ_SECONDS):
            yield chunk
    except (TimeoutError, ClientDisconnect):
        raise Problem(408, "incomplete", "The body stopped arriving before its end.") from None


def parse_object(body: bytes, max_values: int | None = None) -> dict[str, Any]:
    """`max_values` is for a body that may be large only through long strings: many values parse slowly."""
    try:
        text = body.decode(json.detect_encoding(body), "surrogatepass")
        if max_values is not None and any(itertools.islice(_JSON_VALUE.finditer(text), max_values, None)):
            raise Problem(
                400, "invalid-json", "The body's JSON has too many values, or is nested too deeply."
            )
        value = json.loads(text)
    except RecursionError:
        raise Problem(400, "invalid-json", "The body's JSON is nested too deeply.") from None
    except ValueError as error:
        raise Problem(400, "invalid-json", f"The body is not valid JSON: {error}.") from None
    if not isinstance(value, dict):
        raise Problem(422, "invalid-request", "The body must be a JSON object.")
    return value


def parse_model(body: bytes, model: type[Model], max_values: int | None = None) -> Model:
    try:
        return model.model_validate(parse_object(body, max_values))
    except ValidationError as error:
        raise invalid_fields(error.errors(include_input=False)) from None


async def read_model(request: Request, model: type[Model]) -> Model:
    """For a small body."""
    return parse_model(await read_body(request, _SMALL_BYTES), model)


def decode_base64(text: str, field: str) -> bytes:
    try:
        return base64.b64decode(text, validate=True)
    except ValueError as error:
        raise invalid(field, f"is not valid base64 ({error})") from None


def check_size(size: int, limit: int, refusal: str = "") -> None:
    if size > limit:
        raise Problem(413, "too-large", refusal or f"The body is over this route's limit of {limit} bytes.")


def check_line(text: str, field: str) -> None:
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in text):
        raise invalid(field, "must be one line of text, with no control characters")
