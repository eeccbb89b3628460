"""`python` and `pip`. A script runs in this interpreter, and what a process would have of its own is put back after it."""

import builtins
import contextlib
import gc
import importlib
import logging
import os
import platform
import random
import runpy
import sys
import traceback
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from torchyard.wire.connection import ConnectionLost
from torchyard_client.core.machine import synchronize
from torchyard_client.interpreter.origins import is_ours, is_script_file, is_within
from torchyard_client.shell.bounds import bounds
from torchyard_client.shell.call import Call, Failure, Unsupported, as_text, reason


def pip(call: Call) -> None:
    from torchyard_client import installing  # which brings the resolver

    with _streams(call):
        call.status = installing.pip(call.arguments)


def python(call: Call) -> None:
    while call.arguments[:1] in (["-u"], ["-B"]):
        del call.arguments[0]
    match call.arguments:
        case ["-V" | "--version"]:
            call.print(f"Python {platform.python_version()}")
        case ["-m", "pip", *rest]:
            call.arguments = rest
            pip(call)
        case ["-m", name, *rest]:
            _run(call, ["-m", *rest], os.getcwd(), lambda main: _run_module(name))
        case ["-c", source, *rest]:
            _run(call, ["-c", *rest], "", lambda main: exec(compile(source, "<string>", "exec"), vars(main)))
        case [path, *_] if not path.startswith("-"):
            _run_file(call, os.path.abspath(path))
        case other:
            raise Unsupported(f"`{' '.join(['python', *other[:1]])}`", "Give a script, -m or -c.")


def _run_file(call: Call, path: str) -> None:
    try:
        source = Path(path).read_bytes()
    except OSError as error:
        raise Failure(f"can't open file '{path}': {reason(error)}", 2) from None

    def execute(main: ModuleType) -> None:
        main.__file__ = path
        exec(compile(source, path, "exec"), vars(main))

    _run(call, call.arguments, os.path.dirname(os.path.realpath(path)), execute)


def _run_module(name: str) -> None:
    runpy.run_module(name, run_name="__main__", alter_sys=True)


def _run(call: Call, argv: list[str], folder: str, execute: Callable[[ModuleType], None]) -> None:
    with _streams(call), _own_settings(), _own_process(call, argv, folder), _own_modules():
        try:
            try:
                execute(sys.modules["__main__"])
            finally:
                synchronize()  # an error in a queued operation is the script's too
        except SystemExit as request:
            if isinstance(request.code, int | None):
                call.status = (request.code or 0) % 256
            else:
                print(request.code, file=sys.stderr)
                call.status = 1
        except ConnectionLost:
            raise
        except Exception as error:
            report = traceback.TracebackException.from_exception(error)
            report.stack[:] = [frame for frame in report.stack if not is_ours(frame.filename)]
            sys.stderr.write("".join(report.format()))
            call.status = 1
    gc.collect()  # which closes the files that it left open, and frees its tensors


@contextlib.contextmanager
def _streams(call: Call) -> Iterator[None]:
    before = sys.stdin, sys.stdout, sys.stderr
    sys.stdin, sys.stdout, sys.stderr = map(as_text, (call.stdin, call.stdout, call.stderr))
    try:
        yield
    finally:
        sys.stdin, sys.stdout, sys.stderr = before


@contextlib.contextmanager
def _own_process(call: Call, argv: list[str], folder: str) -> Iterator[None]:
    before = sys.argv, sys.path[:], dict(os.environ), os.getcwd()
    asked_for = call.environment.get("PYTHONPATH", "").split(os.pathsep)
    inherited = [entry for entry in sys.path if not _is_the_projects(os.path.abspath(entry))]
    sys.argv, sys.path[:] = argv, [folder, *map(os.path.abspath, filter(None, asked_for)), *inherited]
    os.environ.update(call.environment)
    importlib.invalidate_caches()
    try:
        yield
    finally:
        sys.argv, sys.path[:] = before[:2]
        os.environ.clear()
        os.environ.update(before[2])
        os.chdir(before[3])


@contextlib.contextmanager
def _own_modules() -> Iterator[None]:
    """The project's modules are read afresh, as the notebook may have rewritten them. Libraries are shared."""

    def take_out() -> dict[str, ModuleType]:
        names = [
            name for name, module in list(sys.modules.items()) if any(map(_is_the_projects, _places(module)))
        ]
        return {name: sys.modules.pop(name) for name in {*names, "__main__"} if name in sys.modules}

    before, wrote_bytecode = take_out(), sys.dont_write_bytecode
    main = ModuleType("__main__")
    vars(main)["__builtins__"] = builtins
    # Cached bytecode would hide a rewrite of the same size within the same second.
    sys.modules["__main__"], sys.dont_write_bytecode = main, True
    try:
        yield
    finally:
        take_out()
        sys.modules.update(before)
        sys.dont_write_bytecode = wrote_bytecode


def _places(module: object) -> list[str]:
    names = getattr(module, "__dict__", {})  # asking a lazy module itself would load it
    file, folders = names.get("__file__"), names.get("__path__")
    return [file] if isinstance(file, str) else list(getattr(folders, "_path", ()))


def _is_the_projects(path: str) -> bool:
    inside = os.path.join(path, "")
    return is_within(inside, str(bounds.project)) and is_script_file(inside)


@contextlib.contextmanager
def _own_settings() -> Iterator[None]:
    """The script begins with fresh generators and default modes, and leaves the notebook's as they were."""
    torch: Any = importlib.import_module("torch")
    generators: list[tuple[Callable[[], Any], Callable[[Any], Any], Callable[[], Any]]] = [
        (random.getstate, random.setstate, random.seed),
        (torch.get_rng_state, torch.set_rng_state, torch.default_generator.seed),
        (torch.cuda.get_rng_state_all, torch.cuda.set_rng_state_all, torch.cuda.seed_all),
    ]
    if numpy := sys.modules.get("numpy.random"):
        generators.append((numpy.get_state, numpy.set_state, numpy.seed))
    with contextlib.ExitStack() as stack:
        for get_state, set_state, seed in generators:
            stack.callback(set_state, get_state())
            seed()
        stack.callback(torch.set_default_dtype, torch.get_default_dtype())
        torch.set_default_dtype(torch.float32)
        stack.callback(torch.set_default_device, torch.get_default_device())
        torch.set_default_device(None)
        stack.enter_context(torch.enable_grad())
        stack.enter_context(warnings.catch_warnings())
        stack.callback(logging.root.setLevel, logging.root.level)
        stack.callback(setattr, logging.root, "handlers", logging.root.handlers)
        logging.root.handlers = []
        yield
