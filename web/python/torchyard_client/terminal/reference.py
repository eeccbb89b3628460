"""Writes down the names that our `torch` and `ui` really have, for the editor's completion and signatures.

`python -m torchyard_client.terminal.reference TORCH_SOURCES DESTINATION`
looks at the imported modules, and needs no engine.
"""

import functools
import importlib
import inspect
import json
import pkgutil
import re
import sys
import warnings
from importlib.machinery import PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

from torchyard_client.interpreter import importer

ROOTS = ("torch", "torchvision", "safetensors", "ui")
_SUMMARY_CHARS = 240
_DEFAULT_CHARS = 24

# The instances of any other class are taken to have what the first of these that it inherits from has.
_BASES = (
    "torch.Tensor",
    "torch.nn.Module",
    "torch.optim.Optimizer",
    "torch.optim.lr_scheduler.LRScheduler",
    "torch.distributions.Distribution",
    "torch.amp.GradScaler",
    "torch.Generator",
    "torch.utils.tensorboard.SummaryWriter",
)

_CALL_LINE = re.compile(r"\s*(?:[\w.]+\.)?(\w+)\((.*?)\)(?: *-> *([^\n]+))? *(?:\n|$)", re.DOTALL)
_ROLE = re.compile(r":[\w:]+:`[~!]?([^`<]*?)\s*(?:<[^`]*>)?`")
_SEE = re.compile(r"(?:See|Alias for) (torch\.[\w.]*\w)[^.]*\.?")

Entry = dict[str, Any]


def _split_parameters(text: str) -> list[str]:
    parts, depth = [""], 0
    for character in " ".join(text.replace("\\", "").split()):
        depth += (character in "([{") - (character in ")]}")
        if character == "," and depth == 0:
            parts.append("")
        else:
            parts[-1] += character
    gathers = any(re.match(r"\s*\*\w", part) for part in parts)
    return [part.strip() for part in parts if part.strip() not in ("", "/", "*" * gathers)]


def _parameters(value: Any) -> list[str] | None:
    """As they are written in a call: with no annotations, and no `self`."""
    try:
        found = inspect.signature(value).parameters.values()
    except (TypeError, ValueError):
        return None
    shown: list[str] = []
    for parameter in found:
        if parameter.kind is parameter.KEYWORD_ONLY and not any(each.startswith("*") for each in shown):
            shown.append("*")
        text = str(parameter.replace(annotation=parameter.empty, default=parameter.empty))
        if parameter.default is not parameter.empty:
            default = repr(parameter.default)
            text += f"={default if len(default) <= _DEFAULT_CHARS and '<' not in default else '...'}"
        shown.append(text)
    return shown[1:] if shown[:1] == ["self"] else shown


def _summary(doc: str) -> str:
    paragraphs = (" ".join(part.split()) for part in re.split(r"\n\s*\n|\n(?=Args:)", doc))
    first = next((part for part in paragraphs if part and not part.startswith("..")), "")
    if first.startswith("Args:"):
        return ""
    plain = re.sub(r"`_*|\*\*|\\(?:text|mathrm)\b|\\", "", _ROLE.sub(r"\1", first)).rstrip(":")
    return plain if len(plain) <= _SUMMARY_CHARS else plain[:_SUMMARY_CHARS].rpartition(" ")[0] + "…"


def _find(name: str) -> Any:
    try:
        return pkgutil.resolve_name(name)
    except Exception:
        return None


def _attribute(owner: Any, name: str) -> Any:
    """`inspect.Parameter.empty` if it is refused, or cannot be loaded."""
    try:
        return getattr(owner, name)
    except Exception:
        return inspect.Parameter.empty


class _Writer:
    def __init__(self) -> None:
        self.scopes: dict[str, dict[str, Entry]] = {}
        self.lacking: list[str] = []
        self._bases = {name: _find(name) for name in _BASES}
        for name, base in self._bases.items():
            self.scopes[name] = self._members(name, base, dir(base))
        self.scopes[""] = {name: self._entry(name, importlib.import_module(name)) for name in ROOTS}

    def _members(self, scope: str, owner: Any, names: list[str]) -> dict[str, Entry]:
        members = {}
        for name in sorted({name for name in names if not name.startswith("_")}):
            value = _attribute(owner, name)
            if value is inspect.Parameter.empty and isinstance(owner, ModuleType):
                value = _find(f"{scope}.{name}") or value
            called = value.__new__ if isinstance(value, type) else value
            is_refused = inspect.isfunction(called) and called.__code__.co_qualname.startswith("refused.")
            if value is inspect.Parameter.empty or is_refused:
                self.lacking.append(f"{scope}.{name}")
            elif not isinstance(owner, ModuleType) or not _is_borrowed(owner, name, value):
                members[name] = self._entry(name, value)
        return members

    def _module(self, module: ModuleType) -> str:
        name = module.__name__
        if name not in self.scopes:
            self.scopes[name] = {}
            names = dir(module)
            if hasattr(module, "__path__"):
                folders = [
                    str(Path(root, *name.split("."))) for root in (importer.OURS, importer.torch_sources())
                ]
                names += [each.name for each in pkgutil.iter_modules(folders)]
            if name == "torch":
                names += importlib.import_module("torchyard_client.core.catalog").CATALOG["names"]
            self.scopes[name] = self._members(name, module, names)
        return name

    def _entry(self, name: str, value: Any) -> Entry:
        if isinstance(value, ModuleType):
            return {"kind": "module", "scope": self._module(value)}
        if not callable(value) and not inspect.isdatadescriptor(value):
            return {"kind": "value"}
        entry: Entry = {
            "kind": "class" if isinstance(value, type) else "function" if callable(value) else "value"
        }
        doc = inspect.cleandoc(value.__doc__ if isinstance(value.__doc__, str) else "")
        parameters = _parameters(value) if callable(value) else None
        # PyTorch's compiled functions have their signatures only in their text.
        if (written := _CALL_LINE.match(doc)) and written[1].rstrip("_") == name.rstrip("_"):
            doc = doc[written.end() :]
            if callable(value) and (parameters is None or any(each.startswith("**") for each in parameters)):
                parameters = _split_parameters(written[2])
            entry["returns"] = (written[3] or "").strip()
        overloads = [_CALL_LINE.match(line) for line in re.findall(r"\.\. (?:function|method):: (.*)", doc)]
        forms = [parameters, *(_split_parameters(each[2]) for each in overloads if each and each[1] == name)]
        entry["signatures"] = [form for form in forms if form not in (None, ["*args", "**kwargs"])]
        summary = _summary(doc)
        if (see := _SEE.fullmatch(summary)) and (other := _find(see[1])) not in (None, value):
            summary = self._entry(see[1].rpartition(".")[2], other).get("summary", summary)
        entry["summary"] = summary
        if isinstance(value, type):
            entry["scope"] = next(
                (scope for scope, base in self._bases.items() if issubclass(value, base)), ""
            )
        return {key: each for key, each in entry.items() if each}


def _is_borrowed(module: ModuleType, name: str, value: Any) -> bool:
    """Whether a module has the name only because it imported it for its own use."""
    if name in vars(module).get("__all__", ()):
        return False
    if module.__name__ in ("ui", "torch.yard", "torch.yard.federated") and "__all__" in vars(module):
        return getattr(value, "__name__", None) != f"{module.__name__}.{name}"
    if isinstance(value, ModuleType):
        return value.__name__.partition(".")[0] not in ROOTS
    home = getattr(value, "__module__", None) if callable(value) else None
    if not isinstance(home, str):
        return name in ("TYPE_CHECKING", "annotations")
    if home == "torchvision._fast.lazy_imports":
        return True
    if module.__name__ == "ui":
        return home != "ui"
    if home.startswith(("torchyard", "torch._refusals")) and module.__name__ != "torch":
        return name not in _words_in_pytorch(module.__name__)
    return not home.startswith(("torch", "safetensors", "builtins", "functools"))


@functools.cache
def _words_in_pytorch(module: str) -> set[str]:
    """The words of the installed PyTorch's own source for a module, which tell its names from our helpers'."""
    found = PathFinder.find_spec(
        "torch", [folder for folder in sys.path if folder not in (importer.OURS, importer.torch_sources())]
    )
    stem = (
        Path(found.origin).parent.parent.joinpath(*module.split("."))
        if found and found.origin
        else Path(module)
    )
    sources = [path for path in (stem / "__init__.py", stem.with_suffix(".py")) if path.is_file()]
    return {word for path in sources for word in re.findall(r"\w+", path.read_text(encoding="utf-8"))}


def write(torch_sources: str, destination: str) -> None:
    importer.install(torch_sources)
    with warnings.catch_warnings(action="ignore"):
        writer = _Writer()
    content = {"scopes": writer.scopes, "lacking": writer.lacking}
    Path(destination).write_text(json.dumps(content, separators=(",", ":")))


if __name__ == "__main__":
    write(*sys.argv[1:])
