"""Reads what `pip install` is given: its arguments, and requirements files as people write them."""

import codecs
import re
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn
from urllib.parse import urlsplit

from torchyard.wire.packages import MAX_REQUIREMENTS
from torchyard_client.installing.installer import InstallError, in_browser

if TYPE_CHECKING:
    import argparse

MAX_FILE_BYTES = 2**20
MAX_FILES = 50

_SWITCHES = ("-U --upgrade", "--pre", "--no-deps --no-dependencies", "--no-index", "--dry-run")
_LISTS = ("-r --requirement", "-c --constraint", "-e --editable", "-i --index-url")
# These change nothing where packages are wheels, and last for one run.
_IDLE_SWITCHES = """
    -v --verbose -y --yes --user --force-reinstall -I --ignore-installed --no-cache-dir --no-cache --no-input
    --disable-pip-version-check --no-warn-script-location --no-warn-conflicts --no-color --prefer-binary --compile
    --no-compile --break-system-packages --no-build-isolation --use-pep517 --require-hashes --isolated --system
"""
_IDLE_OPTIONS = """
    --progress-bar --root-user-action --trusted-host --timeout --default-timeout --retries --cache-dir --only-binary
    --no-binary --upgrade-strategy --use-feature --use-deprecated --exists-action
"""
_USUAL_INDEXES = ("pypi.org", "pypi.python.org", "download.pytorch.org")
_ENCODINGS = {
    codecs.BOM_UTF32_LE: "utf-32", codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16",
}  # fmt: skip
_ADDRESS = re.compile(r"([\w.\[\], -]+@\s*)?(?P<scheme>[a-z+]+)(://|@[\w.-]+:)")


def _parser() -> "argparse.ArgumentParser":
    import argparse

    class Parser(argparse.ArgumentParser):
        def error(self, message: str) -> NoReturn:
            raise InstallError(f"Torchyard's pip cannot take that: {message}.")

    parser = Parser(prog="pip install", add_help=False, allow_abbrev=False)
    parser.add_argument("requirements", nargs="*")
    parser.add_argument("-q", "--quiet", action="count", default=0)
    for names in _SWITCHES:
        parser.add_argument(*names.split(), action="store_true")
    for names in _LISTS:
        parser.add_argument(*names.split(), action="append", default=[])
    parser.add_argument("--extra-index-url", "-f", "--find-links", dest="others", action="append", default=[])
    parser.add_argument(*_IDLE_SWITCHES.split(), dest="idle_switch", action="store_true")
    parser.add_argument(*_IDLE_OPTIONS.split(), dest="idle_option")
    return parser


class Requirements:
    """What cannot be used goes into `errors`, and the rest is still read."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.constraints: list[str] = []
        self.wheel_files: list[Path] = []
        self.options = dict.fromkeys(("upgrade", "pre", "no_deps", "no_index"), False)
        self.is_quiet = self.is_dry_run = False
        self.warnings: list[str] = []
        self.errors: dict[str, str] = {}
        self._files: set[tuple[Path, bool]] = set()

    @property
    def is_given(self) -> bool:
        return bool(self.lines or self.wheel_files or self.errors or self._files)

    def add_arguments(self, arguments: list[str], folder: Path, as_constraints: bool = False) -> None:
        given = _parser().parse_intermixed_args(arguments)
        self.options = {name: value or getattr(given, name) for name, value in self.options.items()}
        self.is_quiet, self.is_dry_run = self.is_quiet or given.quiet > 0, self.is_dry_run or given.dry_run
        for index in (*given.index_url, *given.others):
            self._add_index(index, is_only=index in given.index_url)
        for line in (*given.requirements, *given.editable):
            self._add_line(line, folder, as_constraints)
        for names, are_constraints in ((given.requirement, as_constraints), (given.constraint, True)):
            for name in names:
                if _ADDRESS.match(name):
                    raise InstallError(f"Download {name} first, as with wget, and give that file's name.")
                self.add_file(folder / name.replace("\\", "/"), are_constraints)

    def add_file(self, path: Path, as_constraints: bool = False) -> None:
        if (key := (path.resolve(), as_constraints)) in self._files:
            return
        self._files.add(key)
        if len(self._files) > MAX_FILES:
            raise InstallError(f"One install may read {MAX_FILES} requirements files.")
        text = re.sub(r"(?m)(^|[ \t])#.*$", "", "\n".join(_read_text(path).splitlines()))
        lines = list(filter(None, map(str.strip, re.sub(r"\\[ \t]*(\n|$)", " ", text).split("\n"))))
        if len(lines) > MAX_REQUIREMENTS:
            raise too_many()
        for line in lines:
            try:
                if line.startswith("-"):
                    self.add_arguments(shlex.split(line.replace("\\", "/")), path.parent, as_constraints)
                else:
                    self._add_line(self._without_options(line), path.parent, as_constraints)
            except (InstallError, ValueError) as error:
                self.errors[line] = str(error)

    def _without_options(self, line: str) -> str:
        requirement, *options = re.split(r"\s+(?=--?[a-zA-Z])", line)
        if any(each.startswith("--hash") for each in options):
            self.warnings.append("--hash is not compared. Each wheel is checked against the index's hash.")
        for each in options:
            if index := re.fullmatch(r"(-i|--index-url)[= ]\s*(\S+)", each):
                self._add_index(index[2], is_only=True)
        return requirement

    def _add_line(self, line: str, folder: Path, as_constraint: bool) -> None:
        line = line.strip()
        # `pip freeze` under conda names the folder in which each package was built.
        if (built := re.fullmatch(r"([\w.-]+) @ file://\S+", line)) and not as_constraint:
            line = built[1]
        if address := _ADDRESS.match(line):
            self.errors[line] = (
                "Download the wheel first, as with wget, and install that file."
                if address["scheme"] in ("http", "https") and ".whl" in line
                else "That is source code, which would have to be built, and Torchyard installs only wheels. "
                "Ask for a release by its name, or put the package's folder in the project and import it."
            )
        elif line.endswith(".whl") and not as_constraint:
            self.wheel_files.append(folder / line)
        elif re.match(r"[.~/]|[^;]*[/\\]|\S+\.(zip|tar\.gz|tgz)$", line):
            self.errors[line] = (
                "A folder or source archive would have to be built, and Torchyard installs only wheels. "
                "A package in the project needs no installing: import it, or add its folder to sys.path."
            )
        else:
            (self.constraints if as_constraint else self.lines).append(line)

    def _add_index(self, address: str, is_only: bool) -> None:
        try:
            host = urlsplit(address).hostname
        except ValueError:
            host = None
        if host in _USUAL_INDEXES:
            return
        if in_browser() or not is_only:
            self.warnings.append(f"{host or address} is not used: packages come from Torchyard's own index.")
        else:
            # On a public index, a private package's name may be a stranger's, and here code is not confined.
            self.options["no_index"] = True
            self.warnings.append(
                f"Torchyard does not use {host or address}, and takes nothing from elsewhere in its place. "
                "Install with pip yourself, or remove that option and set TORCHYARD_PACKAGE_INDEX."
            )


def _read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InstallError(f"Could not open the requirements file {path.name}: {error.strerror}.") from None
    if len(content) > MAX_FILE_BYTES:
        raise InstallError(f"{path.name} is over the limit of {MAX_FILE_BYTES // 2**20} MiB.")
    encoding = next((name for mark, name in _ENCODINGS.items() if content.startswith(mark)), "utf-8")
    # PowerShell's `>>` appends UTF-16 to a file of any encoding, and files that are joined keep their marks.
    text = content.decode(encoding, "replace").replace("\0", "").replace("\ufeff", "")
    return text.replace("\xa0", " ").replace("\u200b", "")


def too_many() -> InstallError:
    return InstallError(f"One install may name {MAX_REQUIREMENTS:,} requirements.")
