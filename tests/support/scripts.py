"""Runs one script on native PyTorch and on Torchyard, with nothing but PyTorch and msgpack installed.

Each run is a fork of a process that has imported PyTorch, so it is quick and leaves no state behind.
"""

import atexit
import functools
import multiprocessing
import os
import runpy
import shutil
import socket
import subprocess
import sys
import tempfile
import textwrap
import traceback
from dataclasses import dataclass
from pathlib import Path

from torchyard.pool.environment import FIXED
from torchyard.pool.standalone import local_pool

ROOT = Path(__file__).parents[2]
PATHS = [str(ROOT / "server"), str(ROOT / "tests")]
PRELUDE = "import torch; from torch import nn; import torch.nn.functional as F; torch.manual_seed(0)\n"
TIMEOUT = 900

_CLIENT = """
import socket, sys
from pathlib import Path
from torchyard.engine.system.pipe import Pipe
from torchyard_client.terminal.script import run
entry, sources, descriptor, frames = sys.argv[1:]
connection = Pipe(socket.socket(fileno=int(descriptor)))
sys.exit(run(Path(entry), [], Path(sources), connection, frames=int(frames)))
"""


@dataclass
class Run:
    status: int
    out: str
    err: str

    @property
    def lines(self):
        assert self.status == 0, self.err
        return self.out.splitlines()


@functools.cache
def forks():
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["torchyard.engine.process.service", "torch._dynamo", "support.scripts"])
    before = dict(os.environ)
    os.environ.update(FIXED)
    os.environ["PYTHONPATH"] = os.pathsep.join(PATHS)
    os.environ["OMP_WAIT_POLICY"] = "PASSIVE"  # a spinning engine would starve its client of a core
    process = context.Process(target=int)
    process.start()
    process.join()
    os.environ.clear()
    os.environ.update(before)
    return context


def in_fork(function, *args):
    process = forks().Process(target=function, args=args)
    process.start()
    process.join(TIMEOUT)
    if process.exitcode is None:
        process.kill()
        raise TimeoutError(f"The script ran for more than {TIMEOUT} s")
    return process.exitcode


def _write_torch_sources(folder):
    from torchyard.engine.torch_sources import write_torch_sources

    write_torch_sources(Path(folder))


@functools.cache
def torch_sources():
    folder = tempfile.mkdtemp(prefix="torchyard-sources-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    assert in_fork(_write_torch_sources, folder) == 0
    return folder


def _redirect(entry, logs):
    os.chdir(entry.parent)
    for descriptor, name in ((1, "out"), (2, "err")):
        os.dup2(os.open(logs / name, os.O_WRONLY | os.O_CREAT), descriptor)


def _native(entry, logs):
    _redirect(entry, logs)
    sys.path.insert(0, str(entry.parent))
    sys.argv = [str(entry)]
    try:
        runpy.run_path(str(entry), run_name="__main__")
    except Exception:
        traceback.print_exc()
        sys.exit(1)


def start_client(entry, sources, frames=0):
    """Start a script on our `torch`. Gives its process and the connection that an engine should serve."""
    from torchyard.engine.system.pipe import Pipe

    ours, theirs = socket.socketpair()
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([*PATHS, str(ROOT / "web" / "python")])}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    command = [sys.executable, "-c", _CLIENT, str(entry), sources, str(theirs.fileno()), str(frames)]
    client = subprocess.Popen(command, env=environment, pass_fds=[theirs.fileno()])
    theirs.close()
    return client, Pipe(ours)


def _serve_on_a_gpu(connection, device, before):
    """Confined, as a server's engine is. It could not wait for the client afterwards, so this is for a fork."""
    from torchyard.engine.process import probe, service
    from torchyard.engine.system import confinement, driver

    try:
        confinement.kernel.die_with(os.getppid())
        libraries = probe.probe("cuda", measure=False).libraries if device == "cuda" else ()
        confinement.confine("cuda", libraries)
        driver.open_context()
        before()
        service.serve(connection, "cuda", local_pool)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(0)


def _on_torchyard(entry, logs, sources, device, frames, before, confined):
    from support.second_device import opened
    from torchyard.engine.process.service import serve

    _redirect(entry, logs)
    os.environ["ENGINE_PID"] = str(os.getpid())
    client, connection = start_client(entry, sources, frames)
    if opened(device) != "cuda" or not confined:
        before()
        serve(connection, device, local_pool)
    elif os.fork() == 0:
        _serve_on_a_gpu(connection, device, before)
    else:
        del connection  # so that the client sees it if the engine ends
    sys.exit(client.wait())


def _run(function, source, folder, *args):
    with tempfile.TemporaryDirectory() as scratch:
        logs = Path(scratch)
        entry = Path(folder or logs) / "main.py"
        entry.write_text(PRELUDE + textwrap.dedent(source).strip("\n") + "\n")
        status = in_fork(function, entry, logs, *args)
        return Run(status, (logs / "out").read_text(), (logs / "err").read_text())


def native(source, folder=None):
    """The source follows one line of imports, so its first line is line 2 of main.py."""
    return _run(_native, source, folder)


def yard(source, folder=None, device="cpu", frames=0, before=int, confined=True):
    """On a GPU the engine is confined, as far as the kernel allows. It calls `before` before it serves."""
    return _run(_on_torchyard, source, folder, torch_sources(), device, frames, before, confined)


def same(source, device="cpu"):
    """Assert that a script prints exactly what it prints on native PyTorch, and give those lines."""
    expected = native(source).lines
    assert expected, "the script printed nothing"
    actual = yard(source, device=device).lines
    differing = next((pair for pair in zip(actual, expected, strict=False) if pair[0] != pair[1]), None)
    assert actual == expected, f"first difference (ours, native): {differing}"
    return expected
