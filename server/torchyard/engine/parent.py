"""The process that engines are forked from. It imports everything once, so that an engine starts in
milliseconds and shares those pages, and it never computes, starts a thread or touches CUDA.

The server sends it `COMMAND`s: FORK, along with the new engine's socket, or KILL. It answers in lines of
JSON: first `{"device"}` or `{"error"}`, then `{"engine", "status", "out_of_memory"}` as each engine ends.
Only this process signals engines, since only it knows that a pid has not been reused. When the server's
socket closes, for whatever reason, it kills them all and exits.
"""

import contextlib
import gc
import json
import os
import select
import signal
import socket
import struct
import sys
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NoReturn

from torchyard.engine import process

COMMAND = struct.Struct("<BI")
FORK, KILL = 1, 2

_WATCH_SECONDS = 0.2
_ENGINE_DESCRIPTOR = 3


@dataclass(frozen=True)
class EngineOptions:
    device: str = "auto"
    confined: bool = True
    memory_bytes: int | None = None
    """An engine that holds more host memory than this is killed. Linux only."""
    datasets: str | None = None
    """The folder of data sets, which is all of the server's data that an engine may read."""
    fresh_interpreter: bool = sys.platform != "linux"
    """Start each engine anew, because Apple's frameworks do not survive a fork."""


@dataclass
class _Child:
    engine: int
    out_of_memory: bool = False


def command(descriptor: int, options: EngineOptions) -> list[str]:
    """The command line that starts a parent, as a child of this process."""
    arguments = [str(descriptor), json.dumps(asdict(options)), str(os.getpid())]
    return [sys.executable, "-P", "-m", __spec__.name, *arguments]


class _Parent:
    def __init__(self, control: socket.socket, options: EngineOptions, device: str) -> None:
        self._control = control
        self._options = options
        self._device = device
        self._children: dict[int, _Child] = {}

    def serve(self) -> None:
        control = self._control.fileno()
        child_ended, wake = os.pipe()
        os.set_blocking(wake, False)
        signal.set_wakeup_fd(wake)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        try:
            while True:
                ready, _, _ = select.select([control, child_ended], [], [], _WATCH_SECONDS)
                if child_ended in ready:
                    os.read(child_ended, 4096)
                    self._reap()
                if control in ready and not self._obey():
                    return
                self._watch_memory()
        finally:
            for pid in self._children:
                os.kill(pid, signal.SIGKILL)
            for pid in self._children:
                os.waitpid(pid, 0)

    def _obey(self) -> bool:
        """Carry out the server's next command. False when there will be no more."""
        data, descriptors, _, _ = socket.recv_fds(self._control, COMMAND.size, 1)
        if not data:
            return False
        action, engine = COMMAND.unpack(data)
        if action == FORK:
            self._fork(engine, descriptors[0])
            os.close(descriptors[0])
        else:
            for pid, child in self._children.items():
                if child.engine == engine:
                    os.kill(pid, signal.SIGKILL)
        return True

    def _fork(self, engine: int, descriptor: int) -> None:
        parent = os.getpid()
        try:
            pid = os.fork()
        except OSError as error:
            print(f"Could not fork an engine: {error}", file=sys.stderr, flush=True)
            _tell(self._control, engine=engine, status=1, out_of_memory=False)
            return
        if pid == 0:
            try:
                self._become_engine(descriptor, parent)
            finally:
                os._exit(1)
        self._children[pid] = _Child(engine)

    def _become_engine(self, descriptor: int, parent: int) -> NoReturn:
        process.die_with(parent)
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        self._control.detach()
        os.dup2(descriptor, _ENGINE_DESCRIPTOR)
        os.closerange(_ENGINE_DESCRIPTOR + 1, max(map(int, os.listdir("/dev/fd"))) + 1)
        confined = self._options.confined
        if self._options.fresh_interpreter:
            os.set_inheritable(_ENGINE_DESCRIPTOR, True)
            arguments = process.command(_ENGINE_DESCRIPTOR, self._device, confined=confined, parent=parent)
            os.execv(arguments[0], arguments)
        process.run(socket.socket(fileno=_ENGINE_DESCRIPTOR), self._device, confined=confined)

    def _reap(self) -> None:
        for pid in list(self._children):
            ended, status = os.waitpid(pid, os.WNOHANG)
            if ended:
                child = self._children.pop(pid)
                _tell(self._control, status=os.waitstatus_to_exitcode(status), **asdict(child))

    def _watch_memory(self) -> None:
        # A limit on address space would do this exactly, but CUDA reserves terabytes that it never uses.
        if self._options.memory_bytes is None:
            return
        for pid, child in self._children.items():
            if _anonymous_bytes(pid) > self._options.memory_bytes:
                child.out_of_memory = True
                os.kill(pid, signal.SIGKILL)


def _anonymous_bytes(pid: int) -> int:
    try:
        _, resident, shared, *_ = Path(f"/proc/{pid}/statm").read_text().split()
    except OSError:
        return 0
    return (int(resident) - int(shared)) * os.sysconf("SC_PAGE_SIZE")


def _tell(control: socket.socket, **fields: object) -> None:
    control.sendall(json.dumps(fields).encode() + b"\n")


def main(descriptor: str, options_json: str, server: str) -> NoReturn:
    process.die_with(int(server))
    control = socket.socket(fileno=int(descriptor))
    options = EngineOptions(**json.loads(options_json))

    from torchyard.engine import devices, service

    try:
        device = devices.choose_device(options.device)
    except ValueError as error:
        _tell(control, error=str(error))
        os._exit(1)
    if not options.fresh_interpreter:
        service.preload()
        gc.freeze()  # or each engine's collector would write to, and so copy, every page of objects
    with contextlib.suppress(ConnectionError):
        _tell(control, device=device)
        _Parent(control, options, device).serve()
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
