"""Running a setup step, and skipping it when its inputs have not changed. Standard library only."""

import hashlib
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


class SetupError(Exception):
    """The message says what is missing and how to get it."""


def say(text: str) -> None:
    print(f"torchyard: {text}", file=sys.stderr, flush=True)


def attempt(*command: str | Path, cwd: Path = ROOT, quiet: bool = False) -> bool:
    """Run a command, and say whether it succeeded. Its output stays off our standard output."""
    output = subprocess.DEVNULL if quiet else sys.stderr
    try:
        return subprocess.run(command, cwd=cwd, stdout=output, stderr=output, check=False).returncode == 0
    except FileNotFoundError:
        return False


def run(*command: str | Path, cwd: Path = ROOT) -> None:
    if not attempt(*command, cwd=cwd):
        raise SetupError(f"This command failed: {' '.join(map(str, command))}")


def together(first: Callable[[], None], second: Callable[[], None]) -> None:
    """Do two steps at once. If one fails, the other is still finished, so that nothing is half installed."""
    failures: list[Exception] = []

    def do(step: Callable[[], None]) -> None:
        try:
            step()
        except Exception as failure:
            failures.append(failure)

    thread = threading.Thread(target=do, args=[second], daemon=True)  # Ctrl-C does not wait for it
    thread.start()
    do(first)
    thread.join()
    if failures:
        raise failures[0]


def when_changed(stamp: Path, inputs: Iterable[Path], step: Callable[[], None]) -> None:
    """Do `step` unless `stamp` records that it was done with these very inputs, in this place."""
    digest = hashlib.sha256()
    for path in sorted(inputs):
        digest.update(f"{path}\0".encode() + path.read_bytes() + b"\0")
    if stamp.is_file() and stamp.read_text() == digest.hexdigest():
        return
    stamp.unlink(missing_ok=True)
    step()
    stamp.write_text(digest.hexdigest())
