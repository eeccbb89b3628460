"""`python -m benchmarks.rig.piped DEVICE SCRIPT`: Torchyard with no server and no browser.

This process is the engine. The script runs in a child under CPython, joined to it by a pipe.
"""

import os
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.rig.processes import ROOT
from torchyard.engine.process.service import preload, serve
from torchyard.engine.system.pipe import Pipe
from torchyard.engine.torch_sources import write_torch_sources
from torchyard.pool.base import compiler_options
from torchyard.pool.standalone import local_pool, open_compiler

_CLIENT = """
import socket, sys
from pathlib import Path
from torchyard.engine.system.pipe import Pipe
from torchyard_client.terminal.script import run
entry, sources, descriptor = sys.argv[1:]
connection = Pipe(socket.socket(fileno=int(descriptor)))
sys.exit(run(Path(entry), [], Path(sources), connection))
"""


def main(device: str, script: str) -> int:
    preload()
    open_compiler(compiler_options())
    with tempfile.TemporaryDirectory(dir=Path(script).parent) as sources:
        write_torch_sources(Path(sources))
        ours, theirs = socket.socketpair()
        paths = os.pathsep.join([str(ROOT / "server"), str(ROOT / "web/python")])
        with theirs:
            client = subprocess.Popen(
                [sys.executable, "-c", _CLIENT, script, sources, str(theirs.fileno())],
                env=os.environ | {"PYTHONPATH": paths},
                pass_fds=[theirs.fileno()],
            )
        serve(Pipe(ours), device, local_pool)
        return client.wait()


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
