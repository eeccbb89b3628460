"""A lesson's hand-ins as a spreadsheet and as a zip. Names, notes and paths come from students."""

import base64
import csv
import io
import itertools
import json
import re
import unicodedata
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime

from torchyard.classroom.links import Member
from torchyard.classroom.store import HandIn, Work
from torchyard.http.zips import ZipStream

_TABLE = "table.csv"
_MAX_CHART_COLUMNS = 200
_MAX_NAME_BYTES = 200

_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_NOT_TAKEN_AS_TEXT = re.compile(rf"[\W\d]|(true|false)\s*$|{_MONTH}[\s./,-]*\d[\d\s./,-]*$", re.IGNORECASE)
_FORBIDDEN = re.compile(r'[<>:"/\\|?*]|[. ]$|^ |^\.(?=git$)', re.IGNORECASE)
_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d) *(\.|$)", re.IGNORECASE)


@dataclass
class Row:
    member: Member
    hand_in: HandIn | None
    folder: str


class _Folder:
    """Gives each name in it one that every system can unpack, and tell from the others."""

    def __init__(self, *reserved: str) -> None:
        self._taken = set(reserved)
        self._folders: dict[str, tuple[str, _Folder]] = {}

    def name(self, wanted: str) -> str:
        name = "".join("_" if unicodedata.category(each)[0] == "C" else each for each in wanted)
        name = unicodedata.normalize("NFC", name).encode()[:_MAX_NAME_BYTES].decode(errors="ignore")
        name = _FORBIDDEN.sub("_", name)
        if not name or _DEVICE.match(name):
            name = f"_{name}"
        stem, dot, ending = name.rpartition(".") if "." in name[1:] else (name, "", "")
        others = (f"{stem} ({number}){dot}{ending}" for number in itertools.count(2))
        name = next(each for each in itertools.chain([name], others) if each.casefold() not in self._taken)
        self._taken.add(name.casefold())
        return name

    def path(self, wanted: str) -> str:
        first, _, rest = wanted.partition("/")
        if not rest:
            return self.name(first)
        if first not in self._folders:
            self._folders[first] = self.name(first), _Folder()
        name, folder = self._folders[first]
        return f"{name}/{folder.path(rest)}"


def rows_of(members: Iterable[Member], latest: Mapping[str, HandIn]) -> list[Row]:
    top = _Folder(_TABLE)
    by_name = sorted(members, key=lambda member: unicodedata.normalize("NFD", member.name).casefold())
    return [Row(member, latest.get(member.person), top.name(member.name)) for member in by_name]


def table(rows: list[Row]) -> bytes:
    """If there are too many chart lines for a column each, those that most students have come first."""
    counts = Counter(name for row in rows if row.hand_in for name in row.hand_in.summary["last"])
    charts = [name for name, _ in counts.most_common(_MAX_CHART_COLUMNS)]
    head = ["name", "joined (UTC)", "removed", "handed in (UTC)", "hand-ins", "run", "edited since run"]
    head += ["files changed", "note", "folder", *(f"last {name}" for name in charts)]

    def cells(row: Row) -> list[object]:
        member, hand_in = row.member, row.hand_in
        start = [_text(member.name), _time(member.joined), _yes(member.removed)]
        if hand_in is None:
            return [*start, "", 0, *[""] * (len(head) - len(start) - 2)]
        summary = hand_in.summary
        return [
            *start,
            *(_time(hand_in.created), hand_in.number, summary["run"], _yes(summary["edited"])),
            *(summary["changes"], _text(summary["note"]), _text(row.folder)),
            *(_number(summary["last"].get(name, "")) for name in charts),
        ]

    return _csv([head, *map(cells, rows)])


def _text(text: str) -> str:
    """An apostrophe keeps a spreadsheet from taking text for a formula, a number or a date."""
    return f"'{text}" if _NOT_TAKEN_AS_TEXT.match(text) else text


def _number(value: float | str) -> float | str:
    return _text(value) if isinstance(value, str) else value


def _time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%d %H:%M:%S")


def _yes(truth: bool) -> str:
    return "yes" if truth else "no"


def _csv(rows: Iterable[Iterable[object]]) -> bytes:
    csv.writer(text := io.StringIO(), quoting=csv.QUOTE_NONNUMERIC).writerows(rows)
    return text.getvalue().encode("utf-8-sig")  # without the mark, Excel garbles accents


class Archive:
    """Each method gives the next of the zip's bytes."""

    def __init__(self) -> None:
        self._zip = ZipStream(zipfile.ZIP_DEFLATED)

    def add(self, folder: str, hand_in: HandIn, work: Work) -> bytes:
        return b"".join(
            self._zip.add(f"{folder}/{path}", content, hand_in.created) for path, content in _files_of(work)
        )

    def finish(self, rows: list[Row]) -> bytes:
        return self._zip.add(_TABLE, table(rows)) + self._zip.finish()


def _files_of(work: Work) -> Iterator[tuple[str, bytes]]:
    code, pictures = _Folder(), _Folder()
    for path, content in work["files"].items():
        raw = content.encode() if isinstance(content, str) else base64.b64decode(content["base64"])
        yield f"code/{code.path(path)}", raw
    for name in ("note", "output"):
        if work[name]:
            yield f"{name}.txt", work[name].encode()
    if work["charts"]:
        points = (
            (_text(line["name"]), step, _number(value))
            for line in work["charts"]
            for step, value in zip(line["steps"], line["values"], strict=True)
        )
        yield "charts.csv", _csv([("name", "step", "value"), *points])
    for picture in work["pictures"]:
        name = pictures.name(f"{picture['title'][:40] or 'picture'}.png")
        yield f"pictures/{name}", base64.b64decode(picture["base64"])
    about = {name: work[name] for name in ("entry", "args", "controls", "run", "edited", "changed")}
    about["points_logged"] = {line["name"]: line["logged"] for line in work["charts"]}
    yield "about.json", json.dumps(about, indent=2, ensure_ascii=False).encode()
