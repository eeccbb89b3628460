"""The project that an experiment's link opens: the script, and a file that makes it a member."""

import ast
import base64
import contextlib
import json
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from torchyard_client.runner.cells import Cell
from torchyard_client.runner.notebooks import code_cells, is_notebook, read_notebook

INVITATION = "experiment.json"
_FORMAT = 1

Content = str | dict[str, str]


class Invitation(NamedTuple):
    name: str
    id: str


def _entry() -> Path:
    names = vars(sys.modules["__main__"])
    return Path(os.path.abspath(names.get("__file__") or names["__session__"]))


def invitation() -> Invitation | None:
    """The experiment whose link this project came from."""
    try:
        fields = json.loads((_entry().parent / INVITATION).read_bytes())
    except FileNotFoundError:
        return None
    except (ValueError, RecursionError) as error:
        raise _unreadable(f"it is not JSON ({error})") from None
    match fields:
        case {"version": version, "name": str(name), "id": str(key)}:
            if version != _FORMAT:
                raise _unreadable(f"its version is {version!r:.20}, and not {_FORMAT}")
            return Invitation(name, key)
    raise _unreadable('it needs a "version", and a "name" and an "id" that are text')


def _unreadable(cause: str) -> ValueError:
    return ValueError(
        f"{INVITATION} is not an invitation that this Torchyard reads: {cause}. If it came from a link, open "
        "that again. If it is your own, rename it, since an experiment's link needs that name."
    )


def gather(extra: Iterable[str]) -> dict[str, Content]:
    """The script's code and the files that are named, so that the manager's data is not given away."""
    folder = _entry().parent
    named = [extra] if isinstance(extra, str | Path) else extra
    paths = {*_code(_entry()), *(_inside(folder, each) for each in named)}
    return {path.relative_to(folder).as_posix(): _content(path.read_bytes()) for path in sorted(paths)}


def describe(name: str, key: str, files: dict[str, Content]) -> dict[str, Any]:
    """As a share."""
    text = json.dumps({"version": _FORMAT, "name": name, "id": key}, indent=2) + "\n"
    return {
        "title": name,
        "entry": _entry().name,
        "args": sys.argv[1:],
        "files": files | {INVITATION: text},
    }


def _inside(folder: Path, named: str | Path) -> Path:
    path = Path(os.path.normpath(folder / named))
    if not path.is_relative_to(folder):
        raise ValueError(f"{named} cannot go into the link, since it is outside the script's folder.")
    return path


def _code(entry: Path) -> set[Path]:
    """The script, and the modules beside it that it could import: also those that only a member would."""
    found, unread = {entry}, [entry]
    while unread:
        for stem in _imported(unread.pop(), entry.parent):
            for path in (stem.with_name(f"{stem.name}.py"), stem / "__init__.py"):
                if path not in found and path.is_relative_to(entry.parent) and path.is_file():
                    found.add(path)
                    unread.append(path)
    return found


def _imported(file: Path, folder: Path) -> Iterator[Path]:
    """Where each module that the file names would be, without an ending."""
    for node in _statements(file):
        if isinstance(node, ast.Import):
            base, names = folder, [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.level < len(file.parents):
            base = file.parents[node.level - 1] if node.level else folder
            names = [".".join(filter(None, (node.module, alias.name))) for alias in node.names]
        else:
            continue
        for parts in (name.split(".") for name in names):
            yield from (base.joinpath(*parts[:count]) for count in range(1, len(parts) + 1))


def _statements(file: Path) -> Iterator[ast.AST]:
    sources: list[str | bytes] = [file.read_bytes()]
    if is_notebook(file):
        sources = [cell.source for cell in code_cells(read_notebook(file), file)]
    for source in sources:
        with contextlib.suppress(SyntaxError, ValueError):  # whoever runs it will be told
            for node in ast.walk(Cell(source, str(file)).parse()[0]):
                yield node
                match node:
                    case ast.Call(ast.Attribute(_, "run_cell_magic"), [_, _, ast.Constant(str(code))]):
                        sources.append(code)


def _content(data: bytes) -> Content:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return {"base64": base64.b64encode(data).decode()}
