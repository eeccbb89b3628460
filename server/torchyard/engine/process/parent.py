"""The process that engines are forked from. It imports everything once, so that an engine starts in
milliseconds and shares those pages, and it never computes, starts a thread or asks CUDA or NVML.

The server sends it `COMMAND`s: FORK or FORK_REPLICA, along with the new engine's socket and the JSON of the GPU memory
that all engines may hold; ASSIGN, followed by the JSON of its limits; OFFER, by that of an `Offer` or null; or KILL.
It answers in lines of JSON: first `{"findings"}` or `{"error"}`, then `{"engine", "usage"}` once an engine is assigned
and whenever that changes, and `{"engine", "status", ...}` as each one ends or is refused.
Only this process signals engines, since only it knows that a pid has not been reused. When the server's
socket closes, for whatever reason, it kills them all and exits.
"""

import contextlib
import fcntl
import gc
import json
import mmap
import os
import select
import signal
import socket
import struct
import sys
import tempfile
import time
from dataclasses import asdict, dataclass, replace
from typing import NamedTuple, NoReturn

from torchyard.engine.compiler.desk import Desk
from torchyard.engine.process import lifecycle
from torchyard.engine.process.budgets import GpuMemory
from torchyard.engine.process.probe import DeviceUnavailable, Findings, probe
from torchyard.engine.process.supervisor import TICK_SECONDS, Child, Supervisor
from torchyard.engine.system import heartbeat, host
from torchyard.engine.system.builds import CompilerOptions
from torchyard.engine.system.confinement.kernel import die_with
from torchyard.engine.system.limits import SEAT_BYTES, EngineLimits, Offer, Usage

COMMAND = struct.Struct("<BII")
"""An action, an engine's number, and the length of the JSON that follows."""
FORK, KILL, ASSIGN, FORK_REPLICA, OFFER = 1, 2, 3, 4, 5

_REPORT_SECONDS = 0.25
_ENGINE_DESCRIPTOR = 3
_PAGE_DESCRIPTOR = 5


@dataclass(frozen=True)
class EngineOptions:
    device: str = "auto"
    confined: bool = True
    memory_bytes: int | None = None
    """The host memory that all engines may hold together. By default, three quarters of the machine's."""
    datasets: str | None = None
    """The folder of data sets, which is all of the server's data that an engine may read."""
    fresh_interpreter: bool = sys.platform != "linux"
    """Start each engine anew, because Apple's frameworks do not survive a fork."""
    gpu_seat_bytes: int = SEAT_BYTES
    """The GPU memory that is kept for each engine's tensors."""
    compiler: CompilerOptions | None = None

    @property
    def total_memory_bytes(self) -> int:
        return self.memory_bytes or host.memory_bytes() * 3 // 4


class _Forked(NamedTuple):
    pid: int
    page: mmap.mmap


def command(descriptor: int, options: EngineOptions, findings: Findings | None) -> list[str]:
    """The command line that starts a parent, as a child of this process. Given `findings`, it does not probe."""
    known = json.dumps(findings and asdict(findings))
    arguments = [str(descriptor), json.dumps(asdict(options)), known, str(os.getpid())]
    return [sys.executable, "-P", "-m", __spec__.name, *arguments]


class _Parent:
    def __init__(self, control: socket.socket, options: EngineOptions, findings: Findings) -> None:
        self._control = control
        self._options = options
        self._findings = findings
        self._forked: dict[int, _Forked] = {}
        self._supervisor = Supervisor(findings.device, options.total_memory_bytes)
        self._reported: dict[int, Usage] = {}
        self._report_due = 0.0
        cuda = findings.device == "cuda"
        self._desk = Desk(
            options.compiler
            and replace(options.compiler, confined=options.confined, cuda=cuda, libraries=findings.libraries)
        )

    def serve(self) -> None:
        control = self._control.fileno()
        child_ended, wake = os.pipe()
        os.set_blocking(wake, False)
        signal.set_wakeup_fd(wake)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        try:
            while True:
                timeout = TICK_SECONDS if self._supervisor.children else None
                links = self._desk.descriptors()
                ready = _readable([control, child_ended, *links], timeout)
                for descriptor in links.keys() & ready:
                    self._desk.attend(links[descriptor])
                if child_ended in ready:
                    os.read(child_ended, 4096)
                    self._reap()
                    self._desk.reap()
                if control in ready and not self._obey():
                    return
                self._supervisor.tick()
                self._report_usage()
        finally:
            for pid, _ in self._forked.values():
                os.kill(pid, signal.SIGKILL)
            for pid, _ in self._forked.values():
                os.waitpid(pid, 0)
            self._desk.close()

    def _obey(self) -> bool:
        """Carry out the server's next command. False when there will be no more."""
        data, descriptors, _, _ = socket.recv_fds(self._control, COMMAND.size, 1)
        if not data:
            return False
        action, engine, length = COMMAND.unpack(data)
        details = json.loads(self._control.recv(length, socket.MSG_WAITALL)) if length else {}
        forked = self._forked.get(engine)
        if action in (FORK, FORK_REPLICA):
            if total := details["gpu_bytes"]:
                context, seat = self._findings.context_bytes, self._options.gpu_seat_bytes
                self._supervisor.gpu_memory = GpuMemory(total, context, seat)
            if self._supervisor.has_room():
                self._fork(engine, descriptors[0], action == FORK_REPLICA)
            else:
                _tell(self._control, engine=engine, status=lifecycle.NO_ROOM)
            os.close(descriptors[0])
        elif forked and action == ASSIGN:
            child = Child(*forked, EngineLimits(**details))
            self._supervisor.watch(engine, child)
            self._desk.assign(engine, child.limits.person)
            _tell(self._control, engine=engine, usage=asdict(child.usage))
        elif forked and action == OFFER:
            self._supervisor.children[engine].take_offer(Offer(**details) if details else None)
        elif forked:
            os.kill(forked.pid, signal.SIGKILL)
        return True

    def _fork(self, engine: int, descriptor: int, replica: bool) -> None:
        parent = os.getpid()
        try:
            with contextlib.ExitStack() as files:
                page_file = -1
                if self._options.fresh_interpreter:  # only a file's pages can be found again after `exec`
                    page_file = files.enter_context(tempfile.TemporaryFile()).fileno()
                    os.ftruncate(page_file, heartbeat.PAGE_BYTES)
                page = mmap.mmap(page_file, heartbeat.PAGE_BYTES)
                link = None if replica else self._desk.open(engine)
                link_file = files.enter_context(link).fileno() if link else -1
                if (pid := os.fork()) == 0:
                    try:
                        self._become_engine((descriptor, link_file, page_file), page, parent, replica)
                    finally:
                        os._exit(1)
        except OSError as error:
            print(f"Could not fork an engine: {error}", file=sys.stderr, flush=True)
            _tell(self._control, engine=engine, status=1)
        else:
            self._forked[engine] = _Forked(pid, page)
            self._supervisor.spares.add(engine)

    def _become_engine(
        self, descriptors: tuple[int, int, int], page: mmap.mmap, parent: int, replica: bool
    ) -> NoReturn:
        """The descriptors are of its stream, its link to the compiler and its page, or negative if it has none."""
        die_with(parent)
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        self._control.detach()
        for other in self._forked.values():
            other.page.close()
        places = (_ENGINE_DESCRIPTOR, lifecycle.LINK_DESCRIPTOR, _PAGE_DESCRIPTOR)
        moved = {
            place: fcntl.fcntl(descriptor, fcntl.F_DUPFD, max(places) + 1)
            for place, descriptor in zip(places, descriptors, strict=True)
            if descriptor >= 0
        }
        os.closerange(min(places), max(places) + 1)
        for place, descriptor in moved.items():
            os.dup2(descriptor, place)
        os.closerange(max(places) + 1, max(map(int, os.listdir("/dev/fd"))) + 1)
        setup = lifecycle.Setup(
            self._findings.device,
            confined=self._options.confined,
            replica=replica,
            libraries=tuple(self._findings.libraries),
            seat_bytes=self._options.gpu_seat_bytes,
            compiled=self._desk.folder if lifecycle.LINK_DESCRIPTOR in moved else None,
        )
        if self._options.fresh_interpreter:
            arguments = lifecycle.command(_ENGINE_DESCRIPTOR, setup, parent)
            os.execv(arguments[0], [*arguments, str(_PAGE_DESCRIPTOR)])
        heartbeat.heartbeat.page = page
        lifecycle.run(socket.socket(fileno=_ENGINE_DESCRIPTOR), setup)

    def _reap(self) -> None:
        for engine, (pid, page) in list(self._forked.items()):
            ended, wait_status = os.waitpid(pid, os.WNOHANG)
            if ended:
                del self._forked[engine]
                self._reported.pop(engine, None)
                self._supervisor.spares.discard(engine)
                page.close()
                status, verdict = os.waitstatus_to_exitcode(wait_status), {}
                if child := self._supervisor.children.pop(engine, None):
                    starved = status == lifecycle.OUT_OF_MEMORY
                    verdict = {"limit": "memory", "name": child.memory_limit} if starved else child.verdict
                _tell(self._control, engine=engine, status=status, **verdict)

    def _report_usage(self) -> None:
        if time.monotonic() >= self._report_due:
            self._report_due = time.monotonic() + _REPORT_SECONDS
            for engine, child in self._supervisor.children.items():
                if (usage := child.usage) != self._reported.get(engine):
                    self._reported[engine] = usage
                    _tell(self._control, engine=engine, usage=asdict(usage))


def _readable(descriptors: list[int], timeout: float | None) -> set[int]:
    """`select` takes none above 1,023."""
    poll = select.poll()
    for descriptor in descriptors:
        poll.register(descriptor, select.POLLIN)
    return {descriptor for descriptor, _ in poll.poll(timeout and timeout * 1000)}


def _tell(control: socket.socket, **fields: object) -> None:
    control.sendall(json.dumps(fields).encode() + b"\n")


def main(descriptor: str, options_json: str, findings_json: str, server: str) -> NoReturn:
    die_with(int(server))
    control = socket.socket(fileno=int(descriptor))
    fields = json.loads(options_json)
    options = EngineOptions(
        **fields | {"compiler": fields["compiler"] and CompilerOptions(**fields["compiler"])}
    )

    from torchyard.engine.process import service

    try:
        if known := json.loads(findings_json):
            findings = Findings(**known)
        else:
            findings = probe(options.device, confined=options.confined, room=options.gpu_seat_bytes)
    except DeviceUnavailable as error:
        _tell(control, error=str(error))
        os._exit(1)
    if not options.fresh_interpreter:
        service.preload()
        gc.freeze()  # or each engine's collector would write to, and so copy, every page of objects
    with contextlib.suppress(ConnectionError):
        _tell(control, findings=asdict(findings))
        _Parent(control, options, findings).serve()
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
