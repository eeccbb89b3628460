"""Runs one client's commands in order, and replies to each message."""

import os
import time
from collections.abc import Callable, Iterator
from typing import Any

import torch

from torchyard.engine import host, jobs, traits, values
from torchyard.engine.context import Context
from torchyard.engine.describe import Observer
from torchyard.engine.devices import is_gpu
from torchyard.engine.handles import Handles, Poisoned
from torchyard.engine.modes import Modes
from torchyard.engine.replicas.line import ServerLine
from torchyard.engine.signature import Signature
from torchyard.engine.tether import ASKED, tether
from torchyard.pipe import Pipe
from torchyard.wire import MAX_MESSAGE_BYTES, VERSION, messages
from torchyard.wire.answers import read_answer
from torchyard.wire.connection import Connection, ConnectionLost
from torchyard.wire.messages import Definition, Failure, Mode, ProtocolError

MAX_CALLBACK_DEPTH = 16
MAX_WARNINGS = 20
"""In one reply."""
_MEMORY_SECONDS = 0.5
_SLOW_SECONDS = 0.01
"""A message that takes this long may have allocated much, and hardly notices a look at the memory."""


class _Reply:
    def __init__(self, position: int) -> None:
        self.first = self.position = position
        self.started = time.monotonic()
        self.results: list[tuple[int, Any]] = []
        self.failures: list[Failure] = []
        self.warnings: dict[tuple[str, str], int] = {}


class Executor:
    def __init__(self, connection: Connection, device: torch.device) -> None:
        self.handles = Handles()
        self.doubts_device = False
        """Whether an error came from the GPU itself, which may then be unusable."""
        self.context = Context(
            device, Modes(device), self._call_back, self._keep, self.handles.live.get, self._call_server
        )
        self._connection = connection
        self._signatures: dict[int, Signature | Exception] = {}
        self._recordings: dict[int, tuple[list[Any], list[Any]]] = {}
        self._reply = _Reply(0)
        self._shared_memory = host.memory_of(os.getpid())
        self._memory_due = 0.0
        self._returned: list[list[Any]] = []  # for each hook in progress, its result once it has come
        self._next_own_id = 0  # tensors that the engine hands to a hook count down from zero
        self._commands: dict[int, Callable[..., None]] = {
            messages.CALL: self._call,
            messages.ASK: self._ask,
            messages.RETURN: self._return,
            messages.DEFINE: self._define,
            messages.FREE: self.handles.free,
            messages.FORGET: self._forget,
            messages.READ: self._read,
            messages.RECORD: self._record,
            messages.JOB: self._job,
            messages.BARRIER: lambda: self._reply.results.append((self._reply.position, None)),
        }

    def serve_one(self) -> None:
        """Wait for a message, run it and reply."""
        message = self._connection.receive()
        outer, reply = self._reply, _Reply(0)
        self._reply = reply
        try:
            version, position, commands = messages.unpack(message or b"")
            if version != VERSION or not isinstance(position, int):
                raise ProtocolError("The page and the server are different versions. Reload the page.")
            reply.first = reply.position = position
            page = tether.page
            for command in self._expanded(commands):
                if page[ASKED]:
                    tether.answer()
                try:
                    self._commands[command[0]](*command[1:])
                except ConnectionLost:
                    raise
                except Exception as error:
                    reply.failures.append(self._failure(error))
                reply.position += 1
        except (ProtocolError, ValueError, TypeError, LookupError) as error:
            reply.failures.append(Failure(reply.position, reply.position, "ProtocolError", str(error)[:500]))
        self._reply = outer
        self._send(reply)

    def _send(self, reply: _Reply) -> None:
        notes = [(position, *warning) for warning, position in reply.warnings.items()]
        fields = [messages.REPLY, reply.first, reply.results, reply.failures, notes]
        if (now := time.monotonic()) >= self._memory_due or now - reply.started > _SLOW_SECONDS:
            self._memory_due = now + _MEMORY_SECONDS
            fields.append(self._memory())
        message = messages.pack(fields)
        if len(message) > MAX_MESSAGE_BYTES:
            problem = f"The answer is larger than a message may be ({MAX_MESSAGE_BYTES} bytes)"
            failures = [Failure(at, at, "MemoryError", problem) for at, _ in reply.results[:1000]]
            message = messages.pack([messages.REPLY, reply.first, [], reply.failures[:1000] + failures, []])
        self._connection.send(message)

    def _memory(self) -> int | None:
        """The bytes that this run holds on its device, where that can be told."""
        if is_gpu(self.context.device):
            return torch.cuda.memory_allocated()
        before, now = self._shared_memory, host.memory_of(os.getpid())
        return max(now.resident - before.resident, 0) if before and now else None

    def note_warning(self, message: Warning | str, category: type[Warning], *_: Any) -> None:
        """A replacement for `warnings.showwarning`: the warning belongs to the script's line."""
        if len(self._reply.warnings) < MAX_WARNINGS:
            builtin = next(kind for kind in category.__mro__ if kind.__module__ == "builtins")
            self._reply.warnings.setdefault((builtin.__name__, str(message)), self._reply.position)

    def _failure(self, error: Exception) -> Failure:
        position = self._reply.position
        if isinstance(error, Poisoned):
            return error.failure._replace(position=position)
        known = ("LinAlgError", "_LinAlgError", "OutOfMemoryError", "ProtocolError")
        kind = next(k for k in type(error).__mro__ if k.__module__ == "builtins" or k.__name__ in known)
        name, message = kind.__name__.lstrip("_"), str(error)[:20_000]
        if refusal := tether.refused_memory(name, message):
            name, message = "OutOfMemoryError", refusal
        self.doubts_device |= is_gpu(self.context.device) and "CUDA error" in message
        return Failure(position, position, name, message)

    def _signature(self, number: int) -> Signature:
        signature = self._signatures.get(number)
        if not isinstance(signature, Signature):
            raise signature or ProtocolError(f"Signature {number!r:.50} is not defined")
        if signature.mode is not self.context.modes.current:
            self.context.modes.enter(signature.mode)
        return signature

    def _define(self, number: int, definition: list[Any], answer: list[Any] | None, verify: bool) -> None:
        if len(self._signatures) >= 2 * messages.MAX_SIGNATURES:
            raise ProtocolError("Too many signatures")
        try:
            signature = self._signatures[number] = Signature(Definition(*definition), self.context)
            if answer is not None:
                signature.expect(read_answer(answer), verify)
        except Exception as error:
            self._signatures[number] = error  # raised by the call that follows, at its line

    def _call(self, number: int, ids: list[int], numbers: list[Any], first: int, freed: list[int]) -> None:
        handles = self.handles
        if freed:
            handles.free(freed)
        signature = self._signature(number)
        if signature.answer is None:
            raise ProtocolError(f"{signature.operation.name} has no known answer, so it must be asked")
        try:
            handles.add(first, signature.call(self._arguments(signature, ids), numbers))
        except ConnectionLost:
            raise
        except Exception as error:
            failure = self._failure(error)
            unmade = range(first, first + len(signature.answer.outputs))
            handles.poison(failure, unmade, [ids[index] for index in signature.answer.writes])
            if not isinstance(error, Poisoned):
                self._reply.failures.append(failure)
            elif failure.origin < self._reply.first and failure.origin not in self._reported():
                # The script has been told once, and has gone on to use what failed.
                self._reply.failures.append(failure)

    def _reported(self) -> set[int]:
        return {failure.origin for failure in self._reply.failures}

    def _arguments(self, signature: Signature, ids: list[int]) -> list[Any]:
        try:
            return self.handles.get(ids)
        except Poisoned:
            if signature.operation.name in traits.OVERWRITES:
                self.handles.cure(ids)
            return self.handles.get(ids)

    def _ask(self, number: int, ids: list[int], numbers: list[Any], first: int, freed: list[int]) -> None:
        self.handles.free(freed)
        signature = self._signature(number)
        answer, new = signature.ask(self._arguments(signature, ids), numbers)
        self.handles.add(first, new)
        self._reply.results.append((self._reply.position, answer))

    def _read(self, handle: int, storage_limit: int, start: int, count: int) -> None:
        (tensor,) = self.handles.get([handle])
        self._reply.results.append((self._reply.position, values.read(tensor, storage_limit, start, count)))

    def _forget(self) -> None:
        self._signatures.clear()
        self._recordings.clear()

    def _keep(self, handle: int, value: Any) -> None:
        self.handles.add(handle, [value])

    def _call_server(self) -> ServerLine | None:
        if tether.watched and isinstance(self._connection, Pipe):
            self._connection = ServerLine(self._connection)
        return self._connection if isinstance(self._connection, ServerLine) else None

    def _job(self, job: dict[str, Any]) -> None:
        self._reply.results.append((self._reply.position, jobs.run_job(job, self.context, self._connection)))

    def _record(self, number: int, calls: list[Any]) -> None:
        if number not in range(messages.MAX_RECORDINGS):
            raise ProtocolError("Too many recordings")
        self._recordings[number] = (calls, [None] * sum(call[2] for call in calls))

    def _expanded(self, commands: list[Any]) -> Iterator[Any]:
        """The commands, with each REPLAY replaced by the calls of its recording."""
        for command in commands:
            if command[0] != messages.REPLAY:
                yield command
                continue
            _, number, outside, changed, first = command
            calls, numbers = self._recordings[number]
            for index, value in changed:
                numbers[index] = value
            at = 0
            for signature, places, count, made, freed in calls:
                ids, gone = ([first + p if p >= 0 else outside[~p] for p in part] for part in (places, freed))
                yield messages.CALL, signature, ids, numbers[at : at + count], first + made, gone
                at += count

    def _call_back(self, callback: int, arguments: Any) -> Any:
        if len(self._returned) >= MAX_CALLBACK_DEPTH:
            raise RecursionError(f"Autograd hooks may nest {MAX_CALLBACK_DEPTH} deep")
        observer = Observer([])
        answer = observer.answer(arguments, [], static=False)
        self._next_own_id -= len(observer.new)
        self.handles.add(self._next_own_id, observer.new)
        grad = torch.is_grad_enabled()
        self._connection.send(messages.pack([messages.CALLBACK, callback, answer, self._next_own_id, grad]))
        modes = self.context.modes
        mode, modes.current = modes.current or Mode(), None
        self._returned.append([])
        try:
            while not self._returned[-1]:
                self.serve_one()
            (result,) = self._returned[-1]
        finally:
            self._returned.pop()
            modes.enter(mode._replace(grad=grad))
            modes.current = None
        if isinstance(result, Exception):
            raise result
        return result

    def _return(self, number: int, ids: list[int], numbers: list[Any], first: int, freed: list[int]) -> None:
        self.handles.free(freed)
        try:
            result = self._signature(number).result(self.handles.get(ids), numbers)
        except Exception as error:
            result = RuntimeError(self._failure(error).message)
        self._returned[-1].append(result)
