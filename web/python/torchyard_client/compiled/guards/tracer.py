"""Follows a step's Python while it is recorded, to learn what it reads and what it changes.

Before a line runs for the first time, the names in its bytecode extend the guards. So whatever the line can
reach has been saved before it can be changed, and a line that can reach something which could not be put
back, such as an iterator or a file, never runs at all.
"""

import builtins
import contextlib
import functools
import gc
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from types import CodeType, FrameType, SimpleNamespace
from typing import Any, Self

from torchyard_client.compiled.guards.checks import Guards
from torchyard_client.compiled.guards.kinds import EQUALITY, OPTIMIZER_STATE
from torchyard_client.compiled.guards.origins import Origin, origins, words
from torchyard_client.compiled.guards.walk import SPIED, Reads
from torchyard_client.compiled.recorder import Recorder
from torchyard_client.core import dispatch, overrides
from torchyard_client.core.generators import Generator
from torchyard_client.core.keys import StandIn
from torchyard_client.interpreter.bytecode import LineNames, read_code
from torchyard_client.interpreter.origins import describe_line, is_library, script_line
from torchyard_client.transport.session import Session, session

# Calls to the engine that a program can hold, or that only ask what no step changes.
_REPEATABLE = words("""
    clear_autocast_cache clear_grads dataset_manifest dataset_names form grads machine manual_seed
    output_number require seed_generator storage_extent synchronize Tensor.is_contiguous unmade
""")
_ENGINE_CALLS = (id(dispatch.query.__code__), id(dispatch.tell.__code__))
_TRANSPORT = (id(Session.flush.__code__), id(Session.wait.__code__))
_REFLECTION = words("""
    __delattr__ __dict__ __getattribute__ __getstate__ __reduce__ __reduce_ex__ __setattr__
""")
_INTROSPECTION = words("__closure__ __globals__ __subclasses__ f_globals f_locals")
# These use `__dict__` only for keys that they spell out, or to ask whether a key is there.
_SPELLING_OUT = ("torch.nn.modules.module", "torch.distributions.distribution")
Controls = dict[str, tuple[Callable[[], Any], SimpleNamespace]]
"""By label, how to declare each control that a step reads, and the value that its guards go by."""


class Tracer:
    """On leaving, it puts back whatever the functions that it has run have changed in Python.

    With no recorder it does only that, and lets them do what cannot be undone.
    """

    guards: Guards

    def __init__(
        self, reads: Reads, recorder: Recorder | None = None, controls: Controls | None = None
    ) -> None:
        self._reads, self._recorder, self._controls = reads, recorder, {} if controls is None else controls
        self._done: set[tuple[int, int, int | None]] = set()
        self._unfollowed: FrameType | None = None
        self._where = describe_line(script_line())  # the script's line that is running
        self._was_new = self._is_extending = False
        self._changed_at: dict[int, str] = {}
        self._root: FrameType | None = None

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as stack:
            stack.enter_context(self._spying_on_optimizers())
            self.guards = Guards(self._reads, growing=True)
            stack.callback(self.guards.restore)
            self._undo = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._undo.close()

    def run(self, function: Callable[..., Any], args: Sequence[Any]) -> Any:
        """Call the step. It is abandoned at the first line that could not be undone, or refused afterwards."""
        self._check()
        self._root, outer, collecting = sys._getframe(), sys.gettrace(), gc.isenabled()
        if self._recorder is not None:
            self._recorder.read_control = self._read_control
        gc.disable()  # or finalizers would run in the middle of the step
        try:
            with self._spying():
                sys.settrace(self._on_call)
                try:
                    result = function(*args)
                finally:
                    sys.settrace(outer)
        finally:
            self._root = None
            if self._recorder is not None:
                self._recorder.read_control = None
            if collecting:
                gc.enable()
        if self._recorder is not None and (change := next(self.guards.changes(), None)):
            what = f"changes {change.label}; do that between steps, or keep it in a tensor and change that in place"
            self._refuse(what, self._changed_at.get(id(change), self._where))
        return result

    def _refuse(self, what: str, place: str = "") -> None:
        if self._recorder is not None:
            self._recorder.refuse(what, place)

    def _is_following(self, frame: FrameType) -> bool:
        return self._root is not None and frame.f_trace == self._on_line

    @contextlib.contextmanager
    def _spying(self) -> Iterator[None]:
        originals = {name: builtins.__dict__[name] for name in SPIED}

        def spy(original: Any, *args: Any) -> Any:
            caller = sys._getframe(1)
            if self._is_following(caller):
                if len(args) > 1 and isinstance(args[1], str):
                    self._extend(self.guards.add_names, [args[1]])
                elif args:
                    self._extend(self.guards.add_every_name)
            return original(*args) if args or original is not originals["vars"] else caller.f_locals

        self._spy = spy.__code__
        builtins.__dict__.update({name: functools.partial(spy, each) for name, each in originals.items()})
        try:
            yield
        finally:
            builtins.__dict__.update(originals)

    @contextlib.contextmanager
    def _spying_on_optimizers(self) -> Iterator[None]:
        def get(optimizer: Any) -> Any:
            caller = sys._getframe(1)
            if self._is_following(caller.f_back if caller.f_code is self._spy and caller.f_back else caller):
                self._extend(self.guards.add_names, [OPTIMIZER_STATE])
            return optimizer.__dict__["state"]

        def put(optimizer: Any, state: Any) -> None:
            if self._is_following(sys._getframe(1)):
                self._extend(self.guards.add_names, [OPTIMIZER_STATE])
            optimizer.__dict__["state"] = state

        self._spy = get.__code__
        module = sys.modules.get("torch.optim.optimizer")
        if module is None or "state" in vars(module.Optimizer):  # an outer tracer has done it
            yield
            return
        module.Optimizer.state = property(get, put)
        try:
            yield
        finally:
            del module.Optimizer.state

    def _read_control(self, declare: Callable[..., Any], arguments: tuple[Any, ...]) -> SimpleNamespace:
        """The page may move a control at any time, so the step reads a copy that is renewed at each submission."""
        if any(isinstance(each, StandIn) for each in arguments):
            self._refuse("declares a control with a number that keeps changing")
        with session.unrecorded():
            value = declare(*arguments).value
        reading = (
            self._controls[arguments[1]][1]
            if arguments[1] in self._controls
            else SimpleNamespace(value=value)
        )
        self._controls[arguments[1]] = (functools.partial(declare, *arguments), reading)
        self._extend(self.guards.add_object, reading)
        return reading

    def _extend(self, add: Callable[..., None], *args: Any) -> None:
        self._is_extending = True
        try:
            with session.unrecorded():
                add(*args)
        finally:
            self._is_extending = False
        self._check()

    def _check(self) -> None:
        if self.guards.obstacle is not None:
            self._refuse(self.guards.obstacle, self._where)

    def _on_call(self, frame: FrameType, event: str, argument: Any) -> Any:
        code = frame.f_code
        origin = origins[code.co_filename]
        if self._unfollowed is not None or self._is_extending or session.recorder is not self._recorder:
            return None
        if id(code) in _TRANSPORT:  # whatever that calls is no part of the step, and must not be abandoned
            return self._pass_over(frame)
        if origin is Origin.CORE:
            if id(code) in _ENGINE_CALLS and (name := frame.f_locals["name"]) not in _REPEATABLE:
                self._refuse(f"calls the engine's `{name}`; do that between steps")
            if code is Generator.seed.__code__:
                self._refuse("picks a random seed; do that between steps")
            return None
        if origin in (Origin.CLIENT, Origin.LIBRARY) and not self._is_the_steps(frame, origin):
            return None
        if self._is_unfollowed(code, origin):
            return self._pass_over(frame)
        if origin is Origin.SCRIPT:
            self._move_to(frame, (id(code), id(frame.f_globals), frame.f_lineno) not in self._done)
        if id(code) not in self.guards.reads.codes:
            self._meet(frame, origin)
        self._run_line(frame, None)
        self._run_line(frame, frame.f_lineno)
        return self._on_line

    def _is_the_steps(self, frame: FrameType, origin: Origin) -> bool:
        """The client uses libraries too, and the page may call it between any two lines."""
        if origin is Origin.CLIENT and self._recorder is None:
            return False
        caller = frame.f_back
        while caller is not None and (caller.f_code is self._spy or caller.f_globals is overrides.__dict__):
            caller = caller.f_back
        if caller is None or not (caller is self._root or caller.f_trace == self._on_line):
            return origin is Origin.LIBRARY and frame.f_code.co_name == "__torch_function__"
        is_clients = origins[caller.f_code.co_filename] is Origin.CLIENT
        return origin is Origin.LIBRARY or is_clients or id(frame.f_code) in self.guards.functions

    def _is_unfollowed(self, code: CodeType, origin: Origin) -> bool:
        """Imports and warnings act only the first time, and finalizers at any. A logger's level has its guard."""
        file = os.path.basename(code.co_filename)
        return code.co_name == "__del__" or (
            origin is not Origin.SCRIPT
            and (
                code.co_qualname in ("__getattr__", "Logger.isEnabledFor")
                or file.endswith("warnings.py")
                or "<frozen importlib" in file
            )
        )

    def _pass_over(self, frame: FrameType) -> Any:
        self._unfollowed, frame.f_trace_lines = frame, False
        return self._on_unfollowed

    def _on_unfollowed(self, frame: FrameType, event: str, value: Any) -> Any:
        if event == "return":
            if frame.f_code.co_name in ("__getattr__", "_gcd_import"):
                self._extend(self.guards.add_object, value)
            self._unfollowed = None
        return self._on_unfollowed

    def _meet(self, frame: FrameType, origin: Origin) -> None:
        code = frame.f_code
        if origin is Origin.SCRIPT:
            # A replay would run no handler, and abandoning the step would run one that it natively does not.
            if (handler := read_code(code)[1]) is not None:
                place = f"{os.path.basename(code.co_filename)}, line {handler}"
                self._refuse("has an `except` or a `finally`; put the `try` around the submission", place)
            if code.co_name == "__enter__":
                self._refuse("enters a context manager of the script's own", self._where)
        self._extend(self.guards.add_code, code)

    def _on_line(self, frame: FrameType, event: str, argument: Any) -> Any:
        if event == "line":
            if origins[frame.f_code.co_filename] is Origin.SCRIPT:
                self._move_to(
                    frame, (id(frame.f_code), id(frame.f_globals), frame.f_lineno) not in self._done
                )
            self._run_line(frame, frame.f_lineno)
        elif event == "return" and origins[frame.f_code.co_filename] is Origin.SCRIPT:
            caller = frame.f_back
            while caller is not None and caller is not self._root and is_library[caller.f_code.co_filename]:
                caller = caller.f_back
            if caller is not None and caller is not self._root:
                self._move_to(caller, False)
        return self._on_line

    def _move_to(self, frame: FrameType, is_new: bool) -> None:
        """Note which line made each change. Lines that are run again are not worth a check each."""
        if self._recorder is not None and (is_new or self._was_new):
            for change in self.guards.changes(with_arrays=self.guards.array_bytes < 2**20):
                self._changed_at.setdefault(id(change), self._where)
        self._was_new = is_new
        self._where = f"{os.path.basename(frame.f_code.co_filename)}, line {frame.f_lineno}"

    def _run_line(self, frame: FrameType, number: int | None) -> None:
        if (key := (id(frame.f_code), id(frame.f_globals), number)) not in self._done:
            self._done.add(key)
            if (line := read_code(frame.f_code)[0].get(number)) is not None:
                self._extend(self._add_line, frame, line)

    def _add_line(self, frame: FrameType, line: LineNames) -> None:
        guards, named = self.guards, line.names.union(*(attributes for _, attributes in line.globals))
        if found := named & _INTROSPECTION:
            self._refuse(f"uses `{min(found)}`", self._where)
        for name, attributes in line.globals:
            guards.add_global(frame.f_globals, name, attributes)
        if origins[frame.f_code.co_filename] is Origin.SCRIPT:
            called = {name for name, _ in line.globals}
            guards.reads.asks_types |= "type" in called
            guards.reads.asks_identity |= line.asks_identity or "id" in called
            if line.compares:
                guards.add_names([EQUALITY])
            if named & {"format", "format_map"}:  # whose fields can name attributes
                guards.add_names(re.findall(r"\.(\w+)", " ".join(line.texts)))
        for name, wanted, level in line.imports:
            with contextlib.suppress(ImportError):  # which the line itself will raise
                guards.add_object(__import__(name, frame.f_globals, None, wanted, level))
        guards.add_names(line.names)
        if named & _REFLECTION:
            if frame.f_globals.get("__name__") in _SPELLING_OUT:
                guards.add_names(line.texts)
            else:
                guards.add_every_name()
