"""What to do with the lines that only IPython understands: `%magic`, `!command` and `name?`."""

import re
from typing import NamedTuple

_COMMAND = re.compile(
    r"(?P<indent>\s*)(?P<target>[\w, ]+=\s*)?(?P<mark>%%?|!)\s*(?P<name>[^\s=]+)\s*(?P<rest>.*)"
)
_QUESTION = re.compile(r"(\s*)(?:\?\??([\w.]+)|([\w.]+)\?\??)\s*")

_PACKAGES = "A package needs no installing here: it is loaded when it is imported."
_DOWNLOADS = "To download a file, use urllib.request.urlretrieve(url, path)."
_TIMING = "To time it, use time.perf_counter() and torch.cuda.synchronize()."
_ADVICE = {
    **dict.fromkeys(("pip", "pip3", "conda", "mamba", "uv", "apt", "apt-get"), _PACKAGES),
    **dict.fromkeys(("wget", "curl", "gdown", "git", "kaggle"), _DOWNLOADS),
    **dict.fromkeys(
        ("load_ext", "reload_ext", "autoreload"), "To load a module again, use importlib.reload."
    ),
    **dict.fromkeys(("unzip", "tar"), "Use shutil.unpack_archive."),
    **dict.fromkeys(("run", "python", "python3"), "Use runpy.run_path, or import the file."),
    "matplotlib": "Figures are shown without it.",
    "tensorboard": "The charts show what SummaryWriter logs.",
    "nvidia-smi": "The status bar names the device, and so does torch.yard.backend().",
    "writefile": "Add the file to the project instead.",
    "cd": "Use os.chdir.",
    "pwd": "Use os.getcwd().",
    "ls": "Use os.listdir().",
    "mkdir": "Use os.makedirs.",
    "env": "Use os.environ.",
}
_PYTHON_CELLS = ("time", "timeit", "capture", "prun")


class Translation(NamedTuple):
    python: str
    """One line to run in its place."""
    notice: str = ""
    skips_cell: bool = False
    """The rest of the cell is not Python."""


def translate(line: str) -> Translation | None:
    """None if the line is not one of IPython's."""
    if question := _QUESTION.fullmatch(line):
        return Translation(
            f"{question[1]}print(__import__('pydoc').plaintext.document({question[2] or question[3]}))"
        )
    found = _COMMAND.fullmatch(line)
    if found is None:
        return None
    indent, mark, name, rest = found["indent"], found["mark"], found["name"], found["rest"]
    shown = line.strip()[:80]
    advice = _ADVICE.get(name) or (
        "There is no shell here." if mark == "!" else "This is Python without IPython."
    )
    if found["target"]:  # what follows needs its result
        return Translation(f"{indent}raise NotImplementedError({f'`{shown}` cannot run. {advice}'!r})")
    if mark == "%" and name in ("time", "timeit") and not rest.startswith("-"):
        return Translation(
            indent + (rest or "pass"), f"`%{name}` is left out, and its line runs once. {_TIMING}"
        )
    if mark == "%%" and name in _PYTHON_CELLS:
        hint = f" {_TIMING}" * name.startswith("time")
        return Translation(f"{indent}pass", f"`%%{name}` is left out, and its cell runs once.{hint}")
    if mark == "%%":
        return Translation(f"{indent}pass", f"The cell of `{shown}` is skipped. {advice}", skips_cell=True)
    return Translation(f"{indent}pass", f"`{shown}` is skipped. {advice}")
