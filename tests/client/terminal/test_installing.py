"""`pip` and requirements.txt under `torchyard run`, beside a real environment that must not change."""

import importlib.metadata
import json
import os
import subprocess
import sys

from support.index import PackageIndex
from support.mirror import make_wheel
from support.server import ROOT, TORCHYARD, checkout_environment

SCRIPT = """
import importlib.metadata as metadata, importlib.util, shlex, sys
from torchyard_client import installing

def pip(line):
    print("$", line, flush=True)
    print("status", installing.pip(shlex.split(line)), flush=True)

import listed, einops
print(listed.VERSION, einops.__version__, listed.__file__)
pip("install -U torch==2.1 torchvision torchaudio --index-url https://download.pytorch.org/whl/cu118")
pip("install 'app[extra]<2' git+https://github.com/a/b.git")
import app
print(app.VERSION, metadata.version("app"), metadata.version("core"))
pip("install -qU app")
pip("install ./own-1.0-py3-none-any.whl")
pip("install -i https://wheels.example.org/simple private")
pip("install --dry-run private")
pip("show core")
pip("uninstall -y own einops torch")
print(importlib.util.find_spec("own"), importlib.util.find_spec("private"))
pip("install --target elsewhere app")
pip("wheel app")
pip("freeze")
"""


def test_packages_last_for_the_run_and_torch_is_never_fetched(tmp_path):
    with PackageIndex(tmp_path) as index:
        for name in ("listed", "core", "private", "helper", "einops"):
            index.add(name)
        index.add("app", "1.0", ["core; extra == 'extra'", "torch>=2", "torchvision", "numpy"])
        index.add("app", "2.0")
        make_wheel(tmp_path, "own", requires=["helper", "absent; extra == 'test'"])
        (tmp_path / "main.py").write_text(SCRIPT)
        (tmp_path / "requirements.txt").write_text("listed\neinops==1.0\nabsent\n")
        done = subprocess.run(
            [*TORCHYARD, "run", "main.py"],
            env=checkout_environment(TORCHYARD_DEVICE="cpu", **index.variables),
            cwd=tmp_path,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
    assert done.returncode == 0, done.stdout
    start, torch, app, upgrade, own, private, dry, show, uninstall, target, wheel, freeze = done.stdout.split(
        "$ "
    )
    einops = importlib.metadata.version("einops")
    assert f"requirements.txt: einops==1.0 was asked for, but the installed einops {einops} stays." in start
    assert "ERROR: requirements.txt: Cannot install absent. The package index has no package" in start
    assert start.split()[-3:-1] == ["1.0", einops]
    assert not os.path.exists(start.split()[-1])
    assert "Requirement already satisfied: torchvision" in torch
    assert "torchaudio is left out" in torch
    assert torch.endswith("status 0\n")
    assert "Cannot install git+https://github.com/a/b.git. That is source code" in app
    assert app.endswith("Successfully installed app-1.0 core-1.0\nstatus 1\n1.0 1.0 1.0\n")
    assert upgrade.splitlines()[1].startswith("WARNING: app is already imported")
    assert own.endswith("Successfully installed helper-1.0 own-1.0\nstatus 0\n")
    assert "takes nothing from elsewhere in its place" in private
    assert private.endswith("status 1\n")
    assert "Would install private-1.0" in dry
    assert "Name: core\nVersion: 1.0\n" in show
    assert "einops stays, since this run did not install it" in uninstall
    assert uninstall.endswith("torch stays, since Torchyard needs it.\nstatus 0\nNone None\n")
    assert "unrecognized arguments: --target" in target
    assert "has no command 'wheel'" in wheel
    assert {"app==2.0", f"einops=={einops}"} <= set(freeze.split())
    assert not [each for each in index.seen if "torch" in each.path or "numpy" in each.path]


READ = """
import json, pathlib, sys
from torchyard_client.installing.requirements import Requirements
for name in sys.argv[1:]:
    asked = Requirements()
    asked.add_file(pathlib.Path(name))
    print(json.dumps([asked.lines, asked.constraints, list(asked.errors)]))
"""

WRITTEN = """# für Woche 1
--extra-index-url https://download.pytorch.org/whl/cu118
torch==2.1.0+cu118  # the GPU's
\t einops >= 0.7 ; python_version > "3"

tqdm==4.66 \\
    --hash=sha256:00 \\
    --hash=sha256:11
six @ file:///croot/six_1644875935023/work
-r more\\base.txt
-r absent.txt
-c limits.txt
-e .
git+https://github.com/a/b.git#egg=b
"""


def test_a_requirements_file_reads_the_same_however_it_was_saved(tmp_path):
    (tmp_path / "more").mkdir()
    (tmp_path / "more/base.txt").write_text("timm\n-r base.txt")
    (tmp_path / "limits.txt").write_text("numpy<3")
    windows = WRITTEN.replace("\n", "\r\n")
    saved = [WRITTEN.encode(), *(windows.encode(each) for each in ("utf-8-sig", "utf-16", "cp1252"))]
    for number, content in enumerate(saved):
        (tmp_path / str(number)).write_bytes(content)
    environment = {"PYTHONPATH": f"{ROOT}/server{os.pathsep}{ROOT}/web/python"}
    printed = subprocess.check_output([sys.executable, "-c", READ, *"0123"], env=environment, cwd=tmp_path)
    lines = ["torch==2.1.0+cu118", 'einops >= 0.7 ; python_version > "3"', "tqdm==4.66", "six", "timm"]
    expected = [lines, ["numpy<3"], ["-r absent.txt", ".", "git+https://github.com/a/b.git#egg=b"]]
    assert list(map(json.loads, printed.splitlines())) == [expected] * 4
