"""From a request to a library that an engine can load, in the present folder. This runs confined."""

import json
import re
import shutil
from pathlib import Path
from typing import Any
from unittest import mock

import torch
import torch._inductor
from torch._inductor.cpu_vec_isa import VecISA

from torchyard.engine.compiler.products import with_any_weights
from torchyard.engine.compiler.rewriting import rewrite
from torchyard.engine.compiler.scatters import with_serial_scatters
from torchyard.engine.compiler.tracing import trace
from torchyard.engine.system.builds import CALLS, CODE, LIBRARY, MANIFEST
from torchyard.wire import messages

_OPTIONS = {
    "compile_threads": 1,
    "fallback_random": True,
    "emulate_precision_casts": True,
    # It would find out by compiling, and starting Python, once for each instruction set. The
    # extensions that `check_build` would add serve only matrix products, which stay with PyTorch.
    "cpp.vec_isa_ok": True,
    # Nothing is kept from one build for the next, so precompiling would only parse them twice.
    "aot_inductor.precompile_headers": False,
    "aot_inductor.embed_kernel_binary": True,
    "aot_inductor.repro_level": 0,
}
if torch.__version__ >= "2.13":
    _OPTIONS["aot_inductor.enable_line_tables"] = False


def build(content: bytes, folder: Path, command: str) -> None:
    request = messages.unpack(content)
    torch.set_num_threads(request["threads"])  # by which PyTorch chooses some kernels
    traced = trace(request)
    manifest = rewrite(traced, request)
    examples = tuple(node.meta["val"] for node in traced.graph.graph.find_nodes(op="placeholder"))
    options: dict[str, Any] = _OPTIONS | {"cpp.threads": manifest["threads"], "cpp.cxx": (command,)}
    with (
        torch.no_grad(),
        with_any_weights(),
        with_serial_scatters(),
        mock.patch.object(VecISA, "check_build", return_value=False),
    ):
        library = Path(str(torch._inductor.aot_compile(traced.graph, examples, options=options)))
    shutil.copy(library, folder / LIBRARY)
    if (calls := library.with_suffix(".json")).exists():
        shutil.copy(calls, folder / CALLS)
    (folder / CODE).write_text(_code(library.parent))
    (folder / MANIFEST).write_text(json.dumps(manifest))


def _code(folder: Path) -> str:
    """The function that takes a step and then its kernels, without what every library has, or any path."""
    wrapper = "".join(path.read_text() for path in folder.glob("*.wrapper.cpp"))
    kernels = "".join(path.read_text() for path in folder.glob("*.kernel.cpp"))
    parts = [
        *re.findall(r"^void AOTInductorModel::run_impl.*?^\}.*?$", wrapper, re.M | re.S),
        *re.findall(r"^@triton\.jit.*?(?=^'''|\Z)", wrapper, re.M | re.S),
        kernels.partition("// Compile cmd")[0],
    ]
    lines = "\n\n".join(parts).splitlines()
    return (
        "\n".join(line for line in lines if str(folder.parent) not in line and "#include" not in line) + "\n"
    )
