"""Compiles what the browser's Python imports as it boots, which would otherwise be most of a first visit's wait.

Each file is named by the SHA-256 of its source, and the server sends it only beside that very source
(server/torchyard/assets/bytecode.py). So a PyTorch that was not here at the build, or an edit since, costs only time.
Every first visit fetches all of it, so it holds little that a boot does not import.
"""

import contextlib
import hashlib
import importlib
import importlib.util
import marshal
import re
import sys
import zipfile
from collections.abc import Iterator
from pathlib import Path

SOURCES = {
    "/client": (
        "torch/**/*.py", "ui.py", "torchyard_client/__init__.py", "torchyard_client/scalars.py",
        "torchyard_client/*/__init__.py", "torchyard_client/shell/bounds.py",
        "torchyard_client/exporting/examples.py",
        *(
            f"torchyard_client/{folder}/**/*.py"
            for folder in (
                "browser", "compiled", "core", "downloads", "explaining", "installing", "interpreter", "loading",
                "patches", "stage", "transport",
            )
        ),
        "torchyard_client/runner/*.py",
    ),
    "/server": ("torchyard/__init__.py", "torchyard/wire/*.py"),
    "/installed": (
        "typing_extensions.py", "torch/torch_version.py", "torch/_vendor/packaging/*.py",
        "torch/autograd/grad_mode.py", "torch/nn/*.py", "torch/nn/modules/*.py", "torch/nn/utils/*.py",
        "torch/optim/*.py", "torch/utils/_contextlib.py", "torch/utils/_foreach_utils.py", "torch/utils/hooks.py",
        "torch/utils/_import_utils.py", "torch/utils/_typing_utils.py", "torch/utils/data/**/*.py",
        "torch/__future__.py", "torch/backends/mha/*.py",
    ),
}  # fmt: skip
LIBRARY = (
    "datetime.py",
    "multiprocessing/connection.py",
    "multiprocessing/synchronize.py",
    "multiprocessing/util.py",
)
"""Of the standard library, besides what the first lines of those files import."""
OUTPUT = Path("/bytecode")

_IMPORT = re.compile(rb"^(?:import|from) ([\w.]+)", re.MULTILINE)
_UNCHECKED = (1).to_bytes(4, "little")  # PEP 552: Python takes the file without reading its source


def standard_library(importers: list[bytes]) -> Iterator[bytes]:
    """The sources of what Pyodide has imported, and of what these files import from it."""
    for name in sorted({name.decode() for source in importers for name in _IMPORT.findall(source)}):
        if name.partition(".")[0] in sys.stdlib_module_names:
            with contextlib.suppress(ImportError):
                importlib.import_module(name)
    specs = [getattr(module, "__spec__", None) for module in list(sys.modules.values())]
    with zipfile.ZipFile(Path(zipfile.__file__).parents[1]) as archive:
        yield from map(archive.read, LIBRARY)
        for spec in specs:
            if spec and spec.has_location and spec.origin.endswith(".py"):
                yield archive.read(spec.origin.removeprefix(f"{archive.filename}/"))


def compiled(source: bytes) -> bytes:
    code = compile(source, "", "exec", dont_inherit=True)  # an import fills the file's name in
    return importlib.util.MAGIC_NUMBER + _UNCHECKED + importlib.util.source_hash(source) + marshal.dumps(code)


def main() -> None:
    sources = [
        path.read_bytes()
        for folder, patterns in SOURCES.items()
        for pattern in patterns
        for path in sorted(Path(folder).glob(pattern))
    ]
    wanted = {
        OUTPUT / f"{hashlib.sha256(source).hexdigest()}.{sys.implementation.cache_tag}.pyc": source
        for source in (*sources, *standard_library(sources))
    }
    for path in set(OUTPUT.glob("*.pyc")).difference(wanted):
        path.unlink()
    for path, source in wanted.items():
        if not path.exists():
            draft = OUTPUT / ".draft"
            draft.write_bytes(compiled(source))
            draft.rename(path)


main()
