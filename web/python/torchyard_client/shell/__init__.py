"""The shell lines of lessons, done in Python: `syntax` reads one, `words` expands it, and `interpreter` runs it."""

import sys
from typing import TextIO


def run(line: str, stdout: TextIO | None = None, stderr: TextIO | None = None) -> int:
    """Run a line or a script as `bash -c` would, and give its status. Its `cd` and its variables end with it."""
    from torchyard_client.shell.interpreter import run_script  # not at every start

    return run_script(line, stdout or sys.stdout, stderr or sys.stderr)
