"""`python`, `git clone` and `nvidia-smi`."""

import io
import zipfile

import pytest

from support import downloading
from support.origin import Origin
from support.scripts import native, yard

NOTEBOOK = """
import os, random, sys
from pathlib import Path
{shell}

Path("tools").mkdir(exist_ok=True)
Path("helper.py").write_text("WHOSE = 'notebook'")
Path("tools/helper.py").write_text("WHOSE = 'tools'")
Path("tools/train.py").write_text('''
import os, sys, torch, helper
print(__name__, sys.argv, helper.WHOSE, "secret" in globals(), os.environ.get("RATE"), sys.stdin.read().split())
torch.manual_seed(1)
print(torch.rand(2), torch.is_grad_enabled(), torch.get_default_dtype())
log = open("log.txt", "w")
log.write("left open\\\\n")
os.chdir("tools")
os.environ["LEAK"] = "1"
sys.exit(len(sys.argv))
''')
import helper
secret = random.seed(0)
torch.set_default_dtype(torch.float64)
torch.set_grad_enabled(False)
print(run("echo typed | RATE=3 python tools/train.py --name 'a b' > out.txt; echo $?; cat out.txt log.txt"))
Path("helper.py").write_text("WHOSE = 'rewritten'")
print(run("python -c 'import helper, random; print(helper.WHOSE); random.seed(5)' && python -m helper"))
print(run("python -c 'import torch; torch.ones(2) @ torch.ones(3)' 2>&1 | tail -1 | head -c 40; python absent.py"))
print(run("python -c 'import torch; torch.ones(2)[torch.tensor([5])]'"))
print(torch.rand(2), random.random(), torch.is_grad_enabled(), sys.modules["helper"].WHOSE, "LEAK" in os.environ)
print(os.path.exists("tools"), __name__)
"""
REAL_SHELL = """
import subprocess
def run(line):
    sys.stdout.flush()
    return subprocess.call(["bash", "-c", f'python() {{ {sys.executable} "$@"; }}; {line}'])
"""


@pytest.mark.long
def test_a_script_runs_as_in_a_process_of_its_own():
    ours = yard(NOTEBOOK.format(shell="from torchyard_client.shell import run"))
    assert ours.lines == native(NOTEBOOK.format(shell=REAL_SHELL)).lines
    assert 'File "<string>", line 1' in ours.err and "IndexError" in ours.err and "shell/" not in ours.err


def test_a_repository_and_a_file_come_through_the_default_sites(tmp_path):
    def repository(text):
        with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
            archive.mkdir("b-c0ffee")
            archive.writestr("b-c0ffee/lib/name.txt", text)
        return content.getvalue()

    pages = {f"/codeload.github.com/a/b/zip/{name}": repository(f"{name}\n") for name in ("HEAD", "v2")}
    pages["/raw.githubusercontent.com/a/b/main/x.csv"] = b"1,2\n"
    script = """
import sys
from torchyard_client.shell import run
for line in (
    "git clone https://github.com/a/b.git && git clone -q --depth 1 -b v2 https://github.com/a/b c/d",
    "git clone https://github.com/a/b/",
    "git clone -q -b v3 https://github.com/a/b e",
    "wget https://raw.githubusercontent.com/a/b/main/x.csv && cat b/lib/* c/d/lib/* x.csv && ls -d */",
):
    print(run(line, stderr=sys.stdout))
"""
    with Origin(pages) as origin:
        printed = downloading.run(tmp_path, script, **origin.variables)
    assert printed == [
        "Cloning into 'b'...", "0",
        "git: destination path 'b' already exists and is not an empty directory.", "128",
        "git: GitHub has no public repository a/b with v3", "128",
        "'x.csv' saved [4]", "HEAD", "v2", "1,2", "TORCHYARD_DATA_DIR/  b/  c/", "0",
    ]  # fmt: skip


def test_nvidia_smi_reports_what_the_engine_says_of_its_gpu():
    script = """
        from torchyard_client.core.machine import facts
        from torchyard_client.shell import device, run
        facts().update(device="cuda", gpu={"name": "Tesla T4", "major": 7, "minor": 5})
        device.query = lambda name: (2**30, 2**32)
        run("nvidia-smi -L; nvidia-smi --query-gpu=gpu_name,memory.used,driver_version --format=csv")
        run("nvidia-smi --query-gpu=memory.free --format=csv,noheader,nounits; nvidia-smi | grep T4")
    """
    assert yard(script).lines == [
        "GPU 0: Tesla T4",
        "name, memory.used [MiB], driver_version",
        "Tesla T4, 3072 MiB, [N/A]",
        "1024",
        "| 0   | Tesla T4 | 7.5          | 3072MiB / 4096MiB |",
    ]
