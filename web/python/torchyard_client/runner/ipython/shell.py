"""IPython's shell, on the script's own `__main__`."""

import asyncio
import atexit
import builtins
import contextlib
import getpass
import importlib
import io
import os
import sys
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

import IPython.core.display
import IPython.display
from IPython.core.error import UsageError
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.text import LSString, SList
from traitlets.config import Config

from torchyard.wire.connection import ConnectionLost
from torchyard_client import shell as commands
from torchyard_client.runner.ipython import displays, errors, lines, magics
from torchyard_client.runner.ipython.compiler import Compiler
from torchyard_client.runner.notebooks import CELL_MARK, NotebookCell, code_cells, is_notebook, read_notebook
from torchyard_client.runner.outputs import outputs
from torchyard_client.stage.screen import screen
from torchyard_client.transport.session import session

_INLINE = "module://matplotlib_inline.backend_inline"
_OF_A_NAMESPACE = (
    "user_module", "user_ns", "user_ns_hidden", "ns_table",
    "execution_count", "history_manager", "displayhook", "display_trap",
)  # fmt: skip


class Shell(InteractiveShell):
    compile: Compiler
    show_error: Callable[[BaseException], None]
    bookmark: Callable[[], Callable[[], contextlib.AbstractContextManager[None]]]
    """Gives a way back into the notebook that is running now."""
    _shown: BaseException | None = None
    """The running cell's last error, also if a magic has swallowed it."""
    _stopped: object = False
    """The result of the cell that was last interrupted."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._states: dict[ModuleType, dict[str, Any]] = {}

    def use(self, main: ModuleType) -> None:
        """Turn to another notebook's variables, history and count."""
        self._states[self.user_module] = {name: getattr(self, name) for name in _OF_A_NAMESPACE}
        for name, value in self._states.get(main, {}).items():
            setattr(self, name, value)
        if main not in self._states:
            variables, self.execution_count = dict(vars(main)), 1
            self.init_create_namespaces(main)
            self.init_history()
            self.init_user_ns()
            self.init_displayhook()
            vars(main).update(variables)

    def hidden_in(self, main: ModuleType) -> dict[str, Any]:
        """The variables that are IPython's own."""
        if main is self.user_module:
            return dict(self.user_ns_hidden)
        return dict(self._states.get(main, {}).get("user_ns_hidden", {}))

    def execute(self, cell: NotebookCell, prepare: Callable[[], None]) -> None:
        """Raises the cell's error, which has been shown already unless it is a queued call's."""
        if not cell.source.strip():
            return
        if os.environ.get("MPLBACKEND") != _INLINE and not self.compile.count:
            os.environ["MPLBACKEND"] = _INLINE
            self.enable_matplotlib()
        self.compile.place, self.compile.count = f"{cell.path}{CELL_MARK}{cell.number}", self.execution_count
        self._shown = None
        outputs.publish("began", count=self.execution_count)
        prepare()
        with screen.running_cell():
            result = self.run_cell(cell.source, store_history=True)
        shown, self._shown = self._shown, None
        if shown is not None and (
            not result.success or isinstance(shown, KeyboardInterrupt | ConnectionLost)
        ):
            raise shown
        result.raise_error()
        session.settle()

    def describe(self, error: BaseException, folder: Path) -> dict[str, Any]:
        return errors.describe(self, error, folder)

    def showtraceback(self, exc_tuple: Any = None, *args: Any, **options: Any) -> None:
        try:
            error = self._get_exc_info(exc_tuple)[1]
        except ValueError:
            return super().showtraceback()  # which says that there is none
        if isinstance(error, asyncio.CancelledError) and self.displayhook.exec_result is self._stopped:
            return None
        if isinstance(error, KeyboardInterrupt):
            self._stopped = self.displayhook.exec_result  # if it awaits, it is cancelled next
        elif not isinstance(error, ConnectionLost):
            try:
                session.settle()
            except Exception as earlier:  # PyTorch would never have come as far as `error`
                error, earlier.__context__ = earlier, None
        self._shown = error
        return self.show_error(error)

    def showsyntaxerror(self, filename: Any = None, running_compiled_code: bool = False) -> None:
        self.showtraceback()

    def is_usage_error(self, error: BaseException) -> bool:
        return isinstance(error, UsageError)

    def transform_cell(self, raw_cell: str) -> str:
        return lines.in_place(super().transform_cell, raw_cell)

    def system(self, cmd: str) -> None:
        self.user_ns["_exit_code"] = commands.run(self.var_expand(cmd, depth=1))

    def getoutput(self, cmd: str, split: bool = True, depth: int = 0) -> SList | LSString:
        printed = io.StringIO()
        self.user_ns["_exit_code"] = commands.run(self.var_expand(cmd, depth=depth + 1), printed, printed)
        return SList(printed.getvalue().splitlines()) if split else LSString(printed.getvalue())

    def safe_execfile_ipy(
        self, fname: Any, shell_futures: bool = False, raise_exceptions: bool = False
    ) -> None:
        """`%run`, for which IPython would need nbformat."""
        if not is_notebook(path := Path(fname)):
            return super().safe_execfile_ipy(fname, shell_futures, raise_exceptions)
        for cell in code_cells(read_notebook(path), path):
            if not self.run_cell(cell.source, silent=True).success and self._shown and not cell.may_raise:
                raise self._shown
        return None

    def enable_matplotlib(self, gui: Any = None) -> Any:
        """Whichever backend is asked for, a notebook's figures are inline and a script's stay where they are."""
        if "matplotlib" in sys.modules and os.environ.get("MPLBACKEND") == _INLINE:
            self.magics_manager.find("line", "run")  # IPython expects its class to be loaded
            return super().enable_matplotlib("inline")
        return "inline", _INLINE

    def enable_gui(self, gui: Any = None) -> None:
        """There are no windows."""

    def ask_exit(self) -> None:
        raise SystemExit

    def set_next_input(self, s: str, replace: bool = False) -> None:
        """`%load` and `%recall` cannot write into a cell, so they show their text."""
        print(s)

    def init_virtualenv(self) -> None:
        """`sys.path` is the run's to set."""

    def init_display_formatter(self) -> None:
        self.display_formatter = displays.Formatter(parent=self)
        self.configurables.append(self.display_formatter)

    def init_extension_manager(self) -> None:
        self.extension_manager = magics.Extensions(shell=self, parent=self)

    def _tee(self, channel: str) -> Any:
        """IPython would keep all that is ever printed."""
        return contextlib.nullcontext()

    def _format_exception_for_storage(self, exception: Any, *args: Any, **options: Any) -> Any:
        """IPython would format each traceback a second time, for `%notebook`."""
        return {"ename": type(exception).__name__, "evalue": "", "traceback": []}


class ZMQInteractiveShell(Shell):
    """By this name, this attribute or the section IPKernelApp of its config, libraries know that HTML is shown."""

    kernel = object()


def start(
    main: ModuleType, show_error: Callable[[BaseException], None], complete: Callable[[Any], Any]
) -> Shell:
    """`complete` runs a coroutine to its end."""
    config = Config(
        HistoryManager=Config(enabled=False),
        AliasManager=Config(default_aliases=magics.ALIASES),
        InteractiveShell=Config(display_page=True, colors="neutral"),
    )
    is_rich = outputs.key is not None
    if is_rich:
        config.IPKernelApp = Config()
        builtins.input, getpass.getpass = _echoed(builtins.input), _unechoed(builtins.input)  # type: ignore[assignment]
    folder = tempfile.TemporaryDirectory(prefix="torchyard-ipython-")  # the user's own profile is left alone
    variables = dict(vars(main))
    shell: Shell = (ZMQInteractiveShell if is_rich else Shell).instance(
        config=config,
        ipython_dir=folder.name,
        user_module=main,
        compiler_class=Compiler,
        display_pub_class=displays.Publisher,
        displayhook_class=displays.ResultHook,
        input_transformer_manager=lines.Transformer(),
        loop_runner=complete,
    )
    vars(main).update(variables)  # a script may have its own `In` or `open`
    atexit.unregister(shell.atexit_operations)  # which would delete the variables at a script's end
    shell.meta.folder, shell.show_error = folder, show_error
    shell.register_magics(magics.CommandMagics, magics.TimingMagics)
    warnings.filterwarnings("ignore", "To exit: use", module="IPython")
    _restore_names()
    return shell


def _restore_names() -> None:
    """IPython 9 has dropped these. Colab's older one has them, so many lessons begin by importing one."""
    vars(IPython.display).update(
        {name: _of_inline_backend(name) for name in ("set_matplotlib_formats", "set_matplotlib_close")}
    )
    for name in ("display", "clear_output", "update_display", "publish_display_data", "DisplayHandle"):
        setattr(IPython.core.display, name, getattr(IPython.display, name))


def _of_inline_backend(name: str) -> Callable[..., None]:
    def call(*args: Any, **options: Any) -> None:
        importlib.import_module("matplotlib")
        getattr(importlib.import_module(_INLINE.removeprefix("module://")), name)(*args, **options)

    return call


def _echoed(read: Callable[[object], str]) -> Callable[[object], str]:
    def input(prompt: object = "") -> str:
        line = read(prompt)
        outputs.add("stream", name="stdout", text=f"{line}\n")
        return line

    return input


def _unechoed(read: Callable[[object], str]) -> Callable[..., str]:
    """A password must not be saved among the outputs."""
    in_terminal = getpass.getpass

    def read_password(prompt: str = "Password: ", stream: Any = None) -> str:
        line = in_terminal(prompt) if sys.stdin.isatty() else read(prompt)
        outputs.add("stream", name="stdout", text="········\n")
        return line

    return read_password
