"""What `POST /api/v1/submit` takes: JSON, or a form with the JSON and safetensors files as its parts."""

import hashlib
from typing import Any, NamedTuple

from fastapi import Request
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from torchyard.http.bodies import MAX_TITLE_LENGTH, check_line, check_size, decode_base64, parse_object
from torchyard.http.problems import Problem, invalid
from torchyard.jobs.settings import JobSettings
from torchyard.wire.jobs import FIELDS
from torchyard.wire.program import expect, expect_fields

MAX_JSON_BYTES = 16 * 2**20
MAX_FILES = 8


class JobRequest(NamedTuple):
    body: dict[str, Any]
    """Without the fields below."""
    files: list[bytes]
    title: str
    earlier: str | None
    fingerprint: str


def boundary_of(request: Request) -> bytes | None:
    """None unless the body is a form. Any other type is JSON, so that `curl --data` needs no header."""
    kind, options = parse_options_header(request.headers.get("content-type", ""))
    return options.get(b"boundary", b"") if kind.lower() == b"multipart/form-data" else None


def max_body_bytes(boundary: bytes | None, limits: JobSettings) -> int:
    return MAX_JSON_BYTES + (0 if boundary is None else limits.job_bytes)


def parse_job_request(content: bytes, boundary: bytes | None) -> JobRequest:
    text, files = (content, []) if boundary is None else _split_form(content, boundary)
    check_size(len(text), MAX_JSON_BYTES)
    # Of the parts, since a client chooses a new boundary for each try.
    fingerprint = hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in (text, *files)))
    body = parse_object(text)
    expect_fields(body, {*FIELDS, "title", "from", "safetensors"}, "body")
    title = expect(body.pop("title", ""), str, "title")
    if len(title) > MAX_TITLE_LENGTH:
        raise invalid("title", f"may have at most {MAX_TITLE_LENGTH} characters")
    check_line(title, "title")
    earlier = expect(body.pop("from"), str, "from") if "from" in body else None
    if "safetensors" in body:
        files.append(decode_base64(expect(body.pop("safetensors"), str, "safetensors"), "safetensors"))
    return JobRequest(body, files, title, earlier, fingerprint.hexdigest())


class _Form:
    """Collects the parts as the parser finds them."""

    def __init__(self) -> None:
        self.parts: list[tuple[bytes, list[bytes]]] = []
        self.ended = False
        self._header, self._value, self._name = bytearray(), bytearray(), b""

    def read(self, content: bytes, boundary: bytes) -> None:
        parser = MultipartParser(
            boundary,
            {
                "on_header_field": lambda data, start, end: self._header.extend(data[start:end]),
                "on_header_value": lambda data, start, end: self._value.extend(data[start:end]),
                "on_header_end": self._end_header,
                "on_headers_finished": self._begin_data,
                "on_part_data": lambda data, start, end: self.parts[-1][1].append(data[start:end]),
                "on_end": lambda: setattr(self, "ended", True),
            },
        )
        parser.write(content)

    def _end_header(self) -> None:
        if self._header.lower() == b"content-disposition":
            self._name = parse_options_header(bytes(self._value))[1].get(b"name", b"")
        self._header.clear()
        self._value.clear()

    def _begin_data(self) -> None:
        if self._name not in (b"request", b"safetensors") or len(self.parts) > MAX_FILES:
            raise invalid(
                "body", f"a form has one part called request, and up to {MAX_FILES} called safetensors"
            )
        self.parts.append((self._name, []))
        self._name = b""


def _split_form(content: bytes, boundary: bytes) -> tuple[bytes, list[bytes]]:
    form = _Form()
    try:
        form.read(content, boundary)
    except (FormParserError, ValueError) as error:
        raise Problem(400, "invalid-form", f"The body is not valid multipart/form-data: {error}.") from None
    if not form.ended:
        raise Problem(400, "invalid-form", "The form ends before its last boundary.")
    texts = [b"".join(data) for name, data in form.parts if name == b"request"]
    if len(texts) != 1:
        raise invalid("request", "a form has exactly one part of this name, which holds the JSON")
    return texts[0], [b"".join(data) for name, data in form.parts if name == b"safetensors"]
