"""What saving a project or one of its runs takes, and the checks on it."""

import hashlib
import re
from dataclasses import dataclass
from typing import Annotated

from pydantic import BeforeValidator, ConfigDict, Field

from torchyard.http.bodies import Strict, check_size, decode_base64, parse_model
from torchyard.http.problems import invalid
from torchyard.http.trees import MAX_FILES, check_paths
from torchyard.projects.settings import RUN_BYTES, SMALL_FILE_BYTES, SMALL_FILES_BYTES

KEY = "^[A-Za-z0-9_-]{1,80}$"
PLACE = "^[A-Za-z0-9_.-]{1,80}$"
"""Where runs are kept: a project's id, or with a dot the name of something that has none, such as an example."""
SHA256 = "^[0-9a-f]{64}$"
MAX_BODY_BYTES = SMALL_FILES_BYTES * 3 // 2
MAX_RUN_BODY_BYTES = RUN_BYTES * 3 // 2
RUN_TOO_LARGE = "A run's lines and code may take 32 MiB."

_MAX_JSON_VALUES = 20_000
_SURROGATE = re.compile("[\ud800-\udfff]")
_NOT_IN_A_LINE = re.compile("[\0-\x1f\ud800-\udfff]")


def _without(pattern: re.Pattern[str]) -> BeforeValidator:
    """Half a surrogate pair is mended as a browser would, since a refusal would stop every later save."""
    return BeforeValidator(lambda value: pattern.sub("\ufffd", value) if isinstance(value, str) else value)


_Text = Annotated[str, _without(_SURROGATE)]
_Line = Annotated[str, Field(max_length=200), _without(_NOT_IN_A_LINE)]
_Key = Annotated[str, Field(pattern=KEY)]
Sha256 = Annotated[str, Field(pattern=SHA256)]


class SavedFile(Strict):
    """Has one of `text`, `base64` and `sha256`. A hash names a large file, or one that the project has had."""

    path: str
    text: _Text | None = None
    base64: str | None = None
    sha256: Sha256 | None = None


class ProjectSave(Strict):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {
                    "writer": "my-laptop",
                    "sequence": 1,
                    "name": "Hello",
                    "entry": "main.py",
                    "files": [{"path": "main.py", "text": "print('hello')\n"}],
                }
            ]
        }
    )

    base: _Key | None = Field(None, description="The revision that was edited. Null for a new project.")
    writer: _Key = Field(description="Names the place that saves, such as one browser.")
    sequence: int = Field(ge=0, le=2**53, description="Rises with each of the writer's saves.")
    label: _Line | None = Field(None, description="Makes this a version of its own, under that name.")
    name: _Line
    entry: _Line
    args: list[Annotated[_Text, Field(max_length=10_000)]] = Field([], max_length=1000)
    origin: _Line | None = Field(None, description="The example that it began as, or /borrowed for a link.")
    folders: list[str] = Field([], max_length=10 * MAX_FILES, description="These stay when they are empty.")
    files: list[SavedFile] = Field(max_length=MAX_FILES)


class Hashes(Strict):
    hashes: list[Sha256] = Field(max_length=MAX_FILES)


class RunSave(Strict):
    sequence: int = Field(ge=1, le=2**53, description="Rises with each save of the run.")
    name: _Line = Field("", description="Only the first save sets this and the tick.")
    tick: bool | None = None
    summary: Annotated[str, Field(max_length=2**18), _without(_SURROGATE)] = Field(
        description="What the list gives."
    )
    content: str = Field(description="In base64.")


class RunEdit(Strict):
    name: _Line | None = None
    tick: bool | None = None
    project: Annotated[str, Field(pattern=PLACE)] | None = Field(None, description="Moves the run there.")


@dataclass(frozen=True)
class Save:
    fields: ProjectSave
    hashes: dict[str, str]
    """By path."""
    contents: dict[str, bytes]
    """By hash, of the files that came along."""


def check_run(body: bytes) -> tuple[RunSave, bytes]:
    save = parse_model(body, RunSave, _MAX_JSON_VALUES)
    content = decode_base64(save.content, "content")
    check_size(len(content), RUN_BYTES, RUN_TOO_LARGE)
    return save, content


def check_save(body: bytes) -> Save:
    save = Save(parse_model(body, ProjectSave, _MAX_JSON_VALUES), {}, {})
    check_paths({file.path for file in save.fields.files}, "files")
    for folder in save.fields.folders:
        check_paths({folder}, "folders")
    for file in save.fields.files:
        field = f"files.{file.path}"
        if file.path in save.hashes:
            raise invalid(field, "is listed twice")
        match file.text, file.base64, file.sha256:
            case None, None, str(sha256):
                save.hashes[file.path] = sha256
                continue
            case str(text), None, None:
                content = text.encode()
            case None, str(encoded), None:
                content = decode_base64(encoded, field)
            case _:
                raise invalid(field, "must have just one of text, base64 and sha256")
        refusal = f"{file.path} is over 2 MiB. Upload it to /api/v1/files, and give its sha256 here."
        check_size(len(content), SMALL_FILE_BYTES, refusal)
        save.hashes[file.path] = hashlib.sha256(content).hexdigest()
        save.contents[save.hashes[file.path]] = content
    return save
