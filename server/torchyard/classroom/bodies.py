"""What the routes of links and lessons take, and the checks on it."""

import base64
import unicodedata
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, Field

from torchyard.classroom import store
from torchyard.classroom.settings import ClassroomSettings
from torchyard.classroom.store import Work
from torchyard.http.bodies import Strict, parse_model
from torchyard.http.problems import Problem, invalid
from torchyard.http.trees import MAX_FILES, Binary
from torchyard.shares.bodies import MAX_CONTROLS, MAX_PREVIEW_BYTES, check_files, checked_picture

MAX_CAPACITY = 1000
MAX_LINES = 50
MAX_POINTS = 2000
MAX_PICTURES = 8
MAX_OUTPUT_LENGTH = 50_000

_MAX_JSON_VALUES = 2 * MAX_LINES * MAX_POINTS + 20_000
_CHART_BYTES = 50 * MAX_LINES * MAX_POINTS
_LISTED_CHANGES = 20


def _plain(allowed: str) -> AfterValidator:
    def check(text: str) -> str:
        if any(unicodedata.category(each) in ("Cc", "Cs") and each not in allowed for each in text):
            raise ValueError("it may hold no control characters")
        return text

    return AfterValidator(check)


_Title = Annotated[str, Field(min_length=1, max_length=80, pattern=r"\S"), _plain("")]
_Prose = Annotated[str, Field(max_length=5000), _plain("\n\r\t")]
_Capacity = Annotated[int, Field(ge=1, le=MAX_CAPACITY, description="How many people may join.")]
_Short = Annotated[str, Field(max_length=1000)]
_Value = float | Literal["NaN", "Infinity", "-Infinity"]
RunState = Literal["none", "queued", "running", "finished", "failed", "stopped"]


class NewLink(Strict):
    title: _Title
    capacity: _Capacity = 100


class LinkChange(Strict):
    title: _Title | None = None
    instructions: _Prose | None = None
    capacity: _Capacity | None = None
    revoked: bool | None = None
    closed: bool | None = Field(None, description="A closed lesson takes no hand-ins. Its members still run.")


class MemberChange(Strict):
    removed: bool


class Project(Strict):
    files: dict[str, str | Binary] = Field(min_length=1, max_length=MAX_FILES)
    entry: str = "main.py"
    args: list[_Short] = Field([], max_length=100)


class NewLesson(NewLink, Project):
    instructions: _Prose = ""


class Line(Strict):
    """One series of `ui.log`."""

    name: str = Field(min_length=1, max_length=500)
    steps: list[float] = Field(min_length=1, max_length=MAX_POINTS)
    values: list[_Value] = Field(min_length=1, max_length=MAX_POINTS)
    logged: int = Field(ge=1, le=2**53, description="How many points it had before it was thinned.")


class Picture(Binary):
    """A PNG."""

    title: _Short = ""


class NewHandIn(Project):
    note: _Prose = ""
    output: str = Field("", max_length=MAX_OUTPUT_LENGTH, description="The end of the console.")
    charts: list[Line] = Field([], max_length=MAX_LINES)
    pictures: list[Picture] = Field([], max_length=MAX_PICTURES)
    controls: dict[_Short, _Short] = Field({}, max_length=MAX_CONTROLS)
    run: RunState = Field("none", description="How the last run stood.")
    edited: bool = Field(False, description="The code has changed since that run began.")


class Summary(BaseModel):
    note: str
    run: RunState
    edited: bool
    changes: int = Field(description="Files added, changed or deleted, against the exercise.")
    changed: list[str] = Field(description="The first of them.")
    last: dict[str, _Value] = Field(description="Each chart line's last value.")


def max_lesson_bytes(limits: ClassroomSettings) -> int:
    return limits.share_bytes * 3 // 2 + 2**20


def max_hand_in_bytes(limits: ClassroomSettings) -> int:
    pictures = MAX_PICTURES * MAX_PREVIEW_BYTES
    return max_lesson_bytes(limits) + (limits.hand_in_bytes + pictures) * 3 // 2 + _CHART_BYTES


def check_lesson(body: bytes, limits: ClassroomSettings) -> tuple[NewLesson, dict[str, bytes]]:
    """Also gives its blobs."""
    lesson = parse_model(body, NewLesson, _MAX_JSON_VALUES)
    _check_project(lesson, limits.share_bytes)
    return lesson, store.exercise_blobs(lesson.model_dump(include={*Project.model_fields}))


def check_hand_in(
    body: bytes, exercise: dict[str, str], limits: ClassroomSettings
) -> tuple[Work, dict[str, Any]]:
    """The work and its summary, given the digests of the exercise's files."""
    given = parse_model(body, NewHandIn, _MAX_JSON_VALUES)
    sizes = _check_project(given, limits.share_bytes + limits.hand_in_bytes)
    for index, line in enumerate(given.charts):
        if len(line.steps) != len(line.values) or line.steps != sorted(line.steps):
            raise invalid(f"charts.{index}", "needs one value for each step, and steps that never fall")
    last = {line.name: line.values[-1] for line in given.charts}
    if len(last) < len(given.charts):
        raise invalid("charts", "two lines have the same name")
    work = given.model_dump()
    for index, picture in enumerate(given.pictures):
        content, _ = checked_picture(picture, f"pictures.{index}")
        work["pictures"][index]["base64"] = base64.b64encode(content).decode()

    own = [
        path
        for path, content in work["files"].items()
        if path not in exercise or not store.has_digest(content, exercise[path])
    ]
    if sum(sizes[path] for path in own) > limits.hand_in_bytes:
        largest = max(own, key=sizes.__getitem__)
        advice = "clear some of its outputs" if largest.endswith(".ipynb") else "leave it out"
        detail = (
            f"The files that you added or changed are over the limit of {limits.hand_in_bytes / 2**20:g} MiB "
            f"(TORCHYARD_HAND_IN_MIB). The largest is {largest}: {advice}."
        )
        raise Problem(413, "too-large", detail, field=f"files.{largest}")
    work["files"] = dict.fromkeys(work["files"]) | {path: work["files"][path] for path in own}
    work["changed"] = own
    changed = own + [path for path in exercise if path not in given.files]
    summary = Summary(
        **given.model_dump(include={"note", "run", "edited"}),
        changes=len(changed),
        changed=changed[:_LISTED_CHANGES],
        last=last,
    )
    return work, summary.model_dump()


def _check_project(project: Project, limit: int) -> dict[str, int]:
    sizes = check_files(project.files, limit)
    if project.entry not in project.files:
        raise invalid("entry", "must name one of the files")
    return sizes
