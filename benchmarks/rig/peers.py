"""A peer is programs/main.py running somewhere, and ready to be asked for a measurement."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from benchmarks.checks import BenchmarkError
from benchmarks.programs import project
from benchmarks.rig.processes import started
from torchyard.pool.environment import tuning

Figures = dict[str, Any]


class TerminalPeer:
    def __init__(self, process: "subprocess.Popen[str]") -> None:
        assert process.stdin and process.stdout
        self._input, self._output = process.stdin, process.stdout

    def ask(self, name: str, **arguments: Any) -> Figures:
        print(json.dumps([name, arguments]), file=self._input, flush=True)
        return dict(json.loads(self.line_after("answer ")))

    def line_after(self, prefix: str) -> str:
        for line in self._output:
            if line.startswith(prefix):
                return line.removeprefix(prefix)
        raise BenchmarkError("A script ended before it had answered. Its error is above.")


@contextmanager
def in_terminal(
    command: Sequence[str] = (sys.executable,), entry: str = "main.py", **options: Any
) -> Iterator[TerminalPeer]:
    """Runs `command` on the project's entry file. A plain Python is native PyTorch, tuned as an engine is."""
    if len(command) == 1:
        options["env"] = options.get("env", os.environ) | tuning()
    with tempfile.TemporaryDirectory(prefix="torchyard-project-") as folder:
        for name, text in project(entry).items():
            Path(folder, name).write_text(text)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with started([*command, Path(folder, "main.py")], cwd=folder, **pipes, **options) as process:
            yield TerminalPeer(process)
