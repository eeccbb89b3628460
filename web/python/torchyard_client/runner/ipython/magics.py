"""The magics that must differ from IPython's: those that start programs, and those that time queued work."""

import functools
import importlib
import io
import shlex
import subprocess
from collections.abc import Callable
from typing import Any

from IPython.core import magic_arguments
from IPython.core.error import UsageError
from IPython.core.extensions import ExtensionManager
from IPython.core.magic import (
    Magics,
    cell_magic,
    line_cell_magic,
    line_magic,
    magics_class,
    needs_local_scope,
    no_var_expand,
    output_can_be_silenced,
)
from IPython.utils import timing

from torchyard_client import shell as commands
from torchyard_client.transport.session import session

ALIASES = [*((name, name) for name in ("cat", "cp", "ls", "mkdir", "mv", "rm", "rmdir")), ("ll", "ls -l")]


class Extensions(ExtensionManager):
    """TensorBoard's extension would start a server."""

    def load_extension(self, module_str: str) -> Any:
        return None if module_str == "tensorboard" else super().load_extension(module_str)


@magics_class
class CommandMagics(Magics):
    def __init__(self, shell: Any) -> None:
        super().__init__(shell)
        for name in ("bash", "sh", "python", "python2", "python3", "pypy", "perl", "ruby"):
            self.magics["cell"][name] = self._script_magic(name)

    def _script_magic(self, name: str) -> Callable[[str, str], None]:
        def magic(line: str, cell: str) -> None:
            """The same as `%%script` with this name."""
            self.script(f"{name} {line}", cell)

        return magic

    @line_magic
    def pip(self, line: str) -> None:
        """Install or list packages: `%pip install einops`."""
        commands.run(f"pip {line}")

    @line_magic
    def conda(self, line: str) -> None:
        """The same as `!conda`."""
        commands.run(f"conda {line}")

    @magic_arguments.magic_arguments()
    @magic_arguments.argument("--out", help="The variable in which to keep what is printed.")
    @magic_arguments.argument("--err", help="The variable in which to keep the error messages.")
    @magic_arguments.argument("--no-raise-error", action="store_true", help="Go on if the script fails.")
    @cell_magic
    def script(self, line: str, cell: str) -> None:
        """Give the cell to a command: `%%script bash`, or `%%script true` to skip it."""
        options, words = self.script.parser.parse_known_args(shlex.split(line))
        kept = {name: io.StringIO() for name in (options.out, options.err) if name}
        status = commands.run(_script_for(words, cell), kept.get(options.out), kept.get(options.err))
        self.shell.push({name: text.getvalue() for name, text in kept.items()})
        if status and not options.no_raise_error:
            raise subprocess.CalledProcessError(status, cell)

    @line_magic
    def autosave(self, line: str) -> None:
        """Jupyter's interval for saving."""
        print("Torchyard saves a notebook as it changes.")

    @line_magic
    def tensorboard(self, line: str) -> None:
        """Say where the charts are."""
        print(
            "Torchyard charts what a SummaryWriter logs, under the cell that logs it. No TensorBoard is needed."
        )


def _script_for(words: list[str], cell: str) -> str:
    match words:
        case []:
            raise UsageError("%%script needs a command, as in `%%script bash`.")
        case ["bash" | "sh"]:
            return cell
        case ["bash" | "sh", "-s", *_]:
            raise UsageError("Torchyard's %%bash takes no arguments. Pass values in os.environ.")
        case ["bash" | "sh", *settings]:
            return f"set {shlex.join(settings)} || exit\n{cell}"
        case ["python" | "python3", *options]:
            return shlex.join(["python", *options, "-c", cell])
        case _:
            return f"echo -n {shlex.quote(cell)} | {shlex.join(words)}"


@magics_class
class TimingMagics(Magics):
    """IPython's own, on clocks that first wait for the engine. Otherwise they would time only the queueing."""

    @no_var_expand
    @needs_local_scope
    @line_cell_magic
    @output_can_be_silenced
    def time(self, line: str = "", cell: str | None = None, local_ns: Any = None) -> Any:
        """Time one run of a line or a cell, with the tensor operations that it queues."""
        magics = self._ipythons
        _wait_for_engine()
        return magics.time(line, cell, local_ns)

    @no_var_expand
    @needs_local_scope
    @line_cell_magic
    def timeit(self, line: str = "", cell: str | None = None, local_ns: Any = None) -> Any:
        """Time many runs, with the tensor operations that they queue: `%timeit [-n LOOPS] [-r RUNS] [-o] [-q] code`."""
        return self._ipythons.timeit(line, cell, local_ns)

    @functools.cached_property
    def _ipythons(self) -> Any:
        execution: Any = importlib.import_module("IPython.core.magics.execution")
        timer = execution.Timer
        execution.Timer = lambda **options: timer(timer=_after_engine(options["timer"]))
        timing.clock2 = _after_engine(timing.clock2)
        return execution.ExecutionMagics(self.shell)


def _after_engine(clock: Callable[[], Any]) -> Callable[[], Any]:
    def read() -> Any:
        _wait_for_engine()
        return clock()

    return read


_waited_at = 0


def _wait_for_engine() -> None:
    """Code that queues nothing pays for no round trip."""
    global _waited_at
    if session.position != _waited_at:
        importlib.import_module("torchyard_client.core.machine").synchronize()
        _waited_at = session.position
