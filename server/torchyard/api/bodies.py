"""Every request body is read here, so none is read without a limit."""

import asyncio
import json
from typing import Any

from starlette.requests import ClientDisconnect, Request

from torchyard.api.problems import Problem

_READ_SECONDS = 120.0


async def read_body(request: Request, limit: int) -> bytes:
    _check_size(int(request.headers.get("content-length", 0)), limit)
    chunks, size = [], 0
    try:
        async with asyncio.timeout(_READ_SECONDS):
            async for chunk in request.stream():
                size += len(chunk)
                _check_size(size, limit)
                chunks.append(chunk)
    except (TimeoutError, ClientDisconnect):
        raise Problem(
            408, "incomplete", f"The body did not arrive within {_READ_SECONDS:g} seconds."
        ) from None
    return b"".join(chunks)


def parse_object(body: bytes) -> dict[str, Any]:
    try:
        value = json.loads(body)
    except RecursionError:
        raise Problem(400, "invalid-json", "The body's JSON is nested too deeply.") from None
    except ValueError as error:
        raise Problem(400, "invalid-json", f"The body is not valid JSON: {error}.") from None
    if not isinstance(value, dict):
        raise Problem(422, "invalid-request", "The body must be a JSON object.")
    return value


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise Problem(413, "too-large", f"The body is over this route's limit of {limit} bytes.")
