"""Torchyard installed outside the checkout, into environments that borrow this one's dependencies."""

import io
import os
import re
import shutil
import site
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest
import torch

from support.server import ROOT, Server

SCRIPT = """
import torch
weight = torch.tensor([3.0], requires_grad=True)
(weight * weight).sum().backward()
print(weight.grad.item(), hasattr(torch, "yard"))
"""


def call(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def install(requirement, folder):
    """Install into a new environment, and give its `bin` folder."""
    venv.create(folder, symlinks=True)
    call(sys.executable, "-m", "pip", "--python", folder / "bin/python", "install", "--no-deps", requirement)
    # Folders named in a .pth file are searched, but their own .pth files, such as this checkout's, are not.
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    return folder / "bin"


def check_playground(commands, home, *, was_built_beside_pytorch):
    """With no Node, no checkout and no cache, the installed command serves everything and runs a script."""
    home.mkdir()
    environment = {"PATH": str(commands), "HOME": str(home), "TORCHYARD_DEVICE": "cpu"}
    given = {"cwd": home, "env": environment}
    where = "import torch, torchyard; print(torchyard.__file__, torch.__file__, sep='\\n')"
    ours, pytorch = call(commands / "python", "-c", where, **given).splitlines()
    assert Path(ours).is_relative_to(commands.parent)
    assert pytorch == torch.__file__

    with Server("--no-open", command=[commands / "torchyard"], environment=environment, cwd=home) as server:
        page = server.http.get("/").raise_for_status().text
        addresses = re.findall(r'(?:src|href)="(?!data:)([^"]+)"', page)
        assert addresses
        runtime = f"/runtime/{server.health['build']}"
        files = ("sandbox.js", "worker.js", "pyodide/pyodide.asm.wasm", "pyodide/python_stdlib.zip")
        for address in [*addresses, *(f"{runtime}/{name}" for name in files)]:
            assert address.startswith("/"), "the page must load nothing from elsewhere"
            assert (
                server.http.get(address, headers={"Accept-Encoding": "identity"}).raise_for_status().content
            )
        archive = zipfile.ZipFile(io.BytesIO(server.http.get(f"{runtime}/python.zip").content))
        assert {"torch/__init__.py", "msgpack/__init__.py", "layer/torch/optim/adam.py"} <= {
            *archive.namelist()
        }
        archive = zipfile.ZipFile(io.BytesIO(server.http.get(f"{runtime}/bytecode.zip").content))
        assert "torchyard/__pycache__/ui.cpython-314.pyc" in archive.namelist()
        has_pytorchs = "torchyard/layer/torch/optim/__pycache__/adam.cpython-314.pyc" in archive.namelist()
        assert has_pytorchs == was_built_beside_pytorch
        examples = {example["name"] for example in server.http.get("/api/v1/examples").json()}
        assert examples == set((ROOT / "playground_examples/order.txt").read_text().split())

        (home / "main.py").write_text(SCRIPT)
        assert call(commands / "torchyard", "run", ".", "--server", server.link, **given) == "6.0 True\n"


def test_a_wheel_serves_the_playground_and_does_not_shadow_pytorch(tmp_path):
    call(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, ROOT)
    (wheel,) = tmp_path.glob("*.whl")
    names = zipfile.ZipFile(wheel).namelist()
    assert {name.split("/")[0] for name in names if ".dist-info/" not in name} == {"torchyard"}
    assert not [name for name in names if "__pycache__" in name or "node_modules" in name]
    check_playground(
        install(wheel, tmp_path / "environment"), tmp_path / "home", was_built_beside_pytorch=True
    )


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs git's list of the project's files")
@pytest.mark.long
def test_an_install_from_git_builds_the_page_and_serves_the_playground(tmp_path):
    # A repository of the working tree, so that this tests the sources as they are and not the last commit.
    repository = tmp_path / "repository"
    listed = call("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in filter(lambda name: (ROOT / name).is_file(), listed.split("\0")):
        (repository / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, repository / name)
    alone = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    for step in (["init"], ["add", "."], ["commit", "--message", "Sources"]):
        call("git", *identity, *step, cwd=repository, env=alone)

    commands = install(f"git+{repository.as_uri()}", tmp_path / "environment")
    shutil.rmtree(repository)
    check_playground(commands, tmp_path / "home", was_built_beside_pytorch=False)
