"""What one part of the client may touch of another. web/importlinter.ini holds its layers."""

import ast
import os
import shutil
import subprocess
import sys
from pathlib import Path

from support.scripts import ROOT, yard

CLIENT = ROOT / "web" / "python"


def nodes_outside(*folders):
    for path in CLIENT.rglob("*.py"):
        if not any(path.is_relative_to(CLIENT / folder) for folder in folders):
            for node in ast.walk(ast.parse(path.read_bytes())):
                yield f"{path.relative_to(CLIENT)}:{getattr(node, 'lineno', 0)}", node


def test_only_core_names_a_tensors_private_fields():
    fields = yard("from torchyard_client.core import internals; print(*internals.RESERVED_NAMES)").lines[0]
    private = set(fields.split()) - {"__dict__"}
    assert {"_id", "_meta", "_storage", "_gradient"} <= private
    uses = [
        place
        for place, node in nodes_outside("torchyard_client/core")
        if (isinstance(node, ast.Attribute) and node.attr in private and ast.unparse(node.value) != "self")
        or (isinstance(node, ast.Constant) and node.value in private)
    ]
    assert uses == []


def test_the_client_imports_nothing_of_the_server_but_the_wire():
    imported = {
        f"{node.module}.{alias.name}" if isinstance(node, ast.ImportFrom) else alias.name
        for _, node in nodes_outside()
        if isinstance(node, ast.Import | ast.ImportFrom)
        for alias in node.names
    }
    assert {tuple(name.split(".")[:2]) for name in imported if name.split(".")[0] == "torchyard"} == {
        ("torchyard", "wire")
    }


def test_an_upward_import_inside_a_function_breaks_the_layers(tmp_path):
    package = shutil.copytree(CLIENT / "torchyard_client", tmp_path / "torchyard_client")
    (package / "core/upward.py").write_text("def late():\n    from torchyard_client.compiled import step\n")
    command = [Path(sys.executable).with_name("lint-imports"), ROOT / "web/importlinter.ini"]
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    linted = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert linted.returncode == 1
    assert "torchyard_client.core.upward -> torchyard_client.compiled.step" in linted.stdout


def test_pickles_that_name_the_clients_modules_still_load():
    """These have no public name, so a user's files hold the private one."""
    script = """
        import pickle
        for name in (
            "compiled.prepared Progress", "compiled.request JobRequest", "compiled.step OptimizedModule",
            "compiled.step CompiledFunction", "core.return_types _rebuild", "federated.experiment Status",
            "federated.member Round",
        ):
            print(pickle.loads(f"ctorchyard_client.{name} .".replace(" ", "\\n").encode()).__name__)
    """
    names = "Progress JobRequest OptimizedModule CompiledFunction _rebuild Status Round"
    assert yard(script).lines == names.split()
