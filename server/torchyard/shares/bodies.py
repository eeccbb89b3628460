"""What `POST /api/v1/shares` takes, and the checks on it."""

import io
import json
import zlib
from typing import Annotated, Any, NamedTuple

from PIL import Image
from pydantic import ConfigDict, Field, ValidationError

from torchyard.http.bodies import MAX_TITLE_LENGTH, Strict, check_line, decode_base64, parse_object
from torchyard.http.problems import Problem, invalid, invalid_fields
from torchyard.http.trees import MAX_FILES, MAX_PATH_LENGTH, Binary, check_paths
from torchyard.shares.settings import ShareSettings
from torchyard.shares.store import Part

MAX_CONTROLS = 100
MAX_PREVIEW_BYTES = 2**20
MAX_PREVIEW_SIDE = 2048

_MAX_JSON_VALUES = 20_000
_MAX_NUMBER = 2**53
_UNPACK_BYTES = 2**20


class NewRecording(Binary):
    """A gzip file. The page defines what it holds, and `version` names that format."""

    version: int = Field(ge=1, le=1000)


_Text = Annotated[str, Field(max_length=1000)]


class NewShare(Strict):
    model_config = ConfigDict(json_schema_extra={"examples": [{"files": {"main.py": "print('hello')\n"}}]})

    files: dict[str, str | Binary] = Field(min_length=1, max_length=MAX_FILES)
    entry: str | None = Field(None, description="The file to run. By default main.py, or the only script.")
    title: str = Field("", max_length=MAX_TITLE_LENGTH)
    description: _Text = ""
    args: list[_Text] = Field([], max_length=100, description="The script's arguments.")
    open: str | None = Field(None, description="The file to show first.")
    controls: dict[_Text, bool | int | float | _Text] = Field(
        {}, max_length=MAX_CONTROLS, description="The controls' values, by label."
    )
    pinned: bool = Field(False, description="A pinned share never expires.")
    preview: Binary | None = Field(None, description="A PNG picture, for chat apps.")
    recording: NewRecording | None = None


class CheckedShare(NamedTuple):
    title: str
    details: dict[str, Any]
    parts: dict[Part, bytes]
    pinned: bool


def max_body_bytes(limits: ShareSettings) -> int:
    """With room for base64, and for the escapes in ordinary text."""
    return (limits.share_bytes + limits.recording_bytes + MAX_PREVIEW_BYTES) * 3 // 2


def check_share(body: bytes, limits: ShareSettings) -> CheckedShare:
    try:
        share = NewShare.model_validate(parse_object(body, _MAX_JSON_VALUES))
    except ValidationError as error:
        raise _explained(error) from None
    check_line(share.title, "title")
    for label, value in share.controls.items():
        if isinstance(value, int) and abs(value) > _MAX_NUMBER:
            raise invalid(f"controls.{label}", "is too large a whole number for a browser")
    if share.open is not None and share.open not in share.files:
        raise invalid("open", "must be one of the files")
    check_files(share.files, limits.share_bytes)
    files = json.dumps(share.files, ensure_ascii=False, separators=(",", ":"), default=dict)
    parts: dict[Part, bytes] = {"files": files.encode()}
    details: dict[str, Any] = {"entry": _entry(share), "preview": None, "recording": None}
    details |= share.model_dump(include={"description", "args", "open", "controls"})
    if share.preview is not None:
        parts["preview"], details["preview"] = checked_picture(share.preview, "preview")
    if share.recording is not None:
        parts["recording"], details["recording"] = _checked_recording(share.recording, limits)
    return CheckedShare(share.title, details, parts, share.pinned)


def _explained(error: ValidationError) -> Problem:
    """For a value that may be of several kinds, one sentence in place of a complaint for each kind."""
    match error.errors(include_input=False)[0]["loc"]:
        case ("files", path, kind, *_) if kind != "[key]":
            return invalid(f"files.{path}", 'must be text or {"base64": "…"}')
        case ("controls", label, kind) if kind != "[key]":
            return invalid(f"controls.{label}", "must be true, false, a number or up to 1000 characters")
    return invalid_fields(error.errors(include_input=False))


def _too_large(field: str, what: str, limit: int) -> Problem:
    detail = f"{what} over this server's limit of {limit / 2**20:g} MiB."
    return Problem(413, "too-large", detail, field=field)


def check_files(files: dict[str, str | Binary], limit: int) -> dict[str, int]:
    """Gives their sizes."""
    check_paths(files, "files")
    sizes = {}
    for path, content in files.items():
        field = f"files.{path}"
        try:
            sizes[path] = len(
                content.encode() if isinstance(content, str) else decode_base64(content.base64, field)
            )
        except UnicodeEncodeError:
            raise invalid(field, "holds half a surrogate pair, which is not text") from None
    if sum(sizes.values()) > limit:
        raise _too_large("files", "The files are", limit)
    return sizes


def _entry(share: NewShare) -> str:
    entry = share.entry
    if entry is None:
        scripts = [path for path in share.files if path.endswith((".py", ".ipynb"))]
        entry = scripts[0] if len(scripts) == 1 else "main.py"
    if not isinstance(share.files.get(entry), str):
        raise invalid("entry", f"must name one of the text files, and {entry[:MAX_PATH_LENGTH]!r} does not")
    return entry


def checked_picture(given: Binary, field: str) -> tuple[bytes, dict[str, int]]:
    """The picture is written afresh, so that nothing but its pixels is served."""
    content = decode_base64(given.base64, field)
    if len(content) > MAX_PREVIEW_BYTES:
        raise _too_large(field, "The picture is", MAX_PREVIEW_BYTES)
    try:
        with Image.open(io.BytesIO(content), formats=["PNG"]) as picture:
            pixels = picture.convert("RGBA") if max(picture.size) <= MAX_PREVIEW_SIDE else None
    except Exception:  # decoders raise all sorts
        raise invalid(field, "is not a whole PNG picture") from None
    if pixels is None:
        raise invalid(field, f"may be at most {MAX_PREVIEW_SIDE} pixels wide and high")
    pixels.info.clear()
    pixels.save(rewritten := io.BytesIO(), "PNG")
    return rewritten.getvalue(), {"width": pixels.width, "height": pixels.height}


def _checked_recording(recording: NewRecording, limits: ShareSettings) -> tuple[bytes, dict[str, int]]:
    content = decode_base64(recording.base64, "recording")
    if len(content) > limits.recording_bytes:
        raise _too_large("recording", "The recording is", limits.recording_bytes)
    unpacker, size, rest = zlib.decompressobj(wbits=31), 0, content
    try:
        while unpacked := len(unpacker.decompress(rest, _UNPACK_BYTES)):
            size, rest = size + unpacked, unpacker.unconsumed_tail
            if size > limits.unpacked_recording_bytes:
                raise _too_large("recording", "Unpacked, the recording is", limits.unpacked_recording_bytes)
    except zlib.error as error:
        raise invalid("recording", f"is not a gzip file ({error})") from None
    if not unpacker.eof or unpacker.unused_data:
        raise invalid("recording", "must be one whole gzip file, with nothing after it")
    return content, {"version": recording.version, "bytes": len(content), "unpacked_bytes": size}
