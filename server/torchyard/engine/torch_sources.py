"""Copies the part of the installed PyTorch's Python code that runs in the client, unchanged.

`python -m torchyard.engine.torch_sources DEST`. Beside the sources go PyTorch's licence and the catalog, and
all of torchvision's Python, which is only copied and never imported. So does the Python of `tokenizers`.
"""

import json
import shutil
import sys
from importlib.metadata import Distribution, distribution, distributions
from importlib.util import find_spec
from pathlib import Path

import torch
import typing_extensions

from torchyard.engine.catalog import catalog, operators
from torchyard.engine.tokenizing import allowlist
from torchyard.sources import UNPACKED_WHEELS
from torchyard.wire.safe_format import LIBRARY_VERSION

SERVED = (
    "__future__.py", "_functorch/functional_call.py",
    "_vendor/__init__.py", "_vendor/packaging/*.py", "_weights_only_unpickler.py",
    "amp/*.py", "autograd/anomaly_mode.py", "autograd/functional.py", "autograd/grad_mode.py",
    "autograd/gradcheck.py", "backends/mha/*.py", "cpu/amp/*.py", "cuda/amp/*.py", "distributions/*.py",
    "hub.py", "utils/model_zoo.py",
    "nn/*.py", "nn/modules/*.py", "nn/utils/*.py", "optim/*.py", "signal/**/*.py", "testing/_comparison.py",
    "testing/_creation.py",
    "torch_version.py", "utils/_contextlib.py", "utils/_foreach_utils.py", "utils/_import_utils.py",
    "utils/_pytree.py", "utils/_typing_utils.py", "utils/data/**/*.py", "utils/hooks.py",
    "fx/*.py", "fx/experimental/__init__.py", "fx/experimental/unification/**/*.py", "fx/passes/shape_prop.py",
    "fx/passes/tools_common.py", "fx/passes/utils/*.py",
    "package/_mangling.py", "package/importer.py", "utils/_inspect.py", "utils/_ordered_set.py",
    "ao/quantization/stubs.py",
)  # fmt: skip
# These need PyTorch's functional transforms, its compiler or its build tools.
UNUSABLE = ("_per_sample_grad.py", "_graph_pickler.py", "gen_pyi.py")


def _copy(root: Path, patterns: tuple[str, ...], destination: Path) -> None:
    for source in (path for pattern in patterns for path in root.glob(pattern) if path.name not in UNUSABLE):
        target = destination / source.relative_to(root.parent)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, target)


def _write_tokenizers(destination: Path) -> Distribution:
    """With a module of the client's in place of the compiled one."""
    _copy(Path(str(allowlist.library().__file__)).parent, ("**/*.py", "**/*.css"), destination)
    module = destination / "tokenizers/tokenizers.py"
    module.write_text("from torchyard_client.tokenizing.classes import define\n\ndefine(globals())\n")
    module.with_suffix(".json").write_text(json.dumps(allowlist.catalog()))
    return distribution("tokenizers")


def write_torch_sources(destination: Path) -> None:
    _copy(Path(torch.__file__).parent, SERVED, destination)
    shutil.copyfile(typing_extensions.__file__, destination / "typing_extensions.py")
    _copy(UNPACKED_WHEELS / "torchvision", ("**/*.py",), destination)
    packages = [distribution("torch"), *distributions(path=[str(UNPACKED_WHEELS)])]
    if find_spec("tokenizers"):  # `torchyard check` runs on a machine that has only PyTorch
        packages.append(_write_tokenizers(destination))
    for package in (*packages, distribution("typing_extensions")):
        if licences := [file for file in package.files or () if file.name == "LICENSE"]:
            shutil.copyfile(
                str(min(licences, key=lambda file: len(file.parts)).locate()),
                destination / f"LICENSE.{package.name}",
            )
    (destination / "catalog.json").write_text(json.dumps(catalog()))
    (destination / "operators.json").write_text(json.dumps(operators()))
    versions = {package.name: package.version for package in packages}
    _write_metadata(
        destination / "distributions", versions | {"safetensors": LIBRARY_VERSION, "ipywidgets": "8.1.0"}
    )
    _write_metadata(destination, {"typing_extensions": distribution("typing_extensions").version})


def _write_metadata(folder: Path, versions: dict[str, str]) -> None:
    """What `importlib.metadata` tells a script of the packages that the client stands in for."""
    for name, version in versions.items():
        record = folder / f"{name}-{version}.dist-info"
        record.mkdir(parents=True, exist_ok=True)
        (record / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
        (record / "top_level.txt").write_text(f"{name}\n")


if __name__ == "__main__":
    write_torch_sources(Path(sys.argv[1]))
