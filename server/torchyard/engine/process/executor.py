"""Runs one client's commands in order, and replies to each message."""

import contextlib
import os
import time
from collections.abc import Callable, Iterator
from typing import Any

import torch

from torchyard.engine.explaining.trail import Asked
from torchyard.engine.explaining.watch import Watch
from torchyard.engine.ops.context import Context
from torchyard.engine.ops.gpu.faults import Fault, Faults
from torchyard.engine.ops.modes import Modes
from torchyard.engine.ops.rehearsal import rehearse
from torchyard.engine.ops.signature import Signature
from torchyard.engine.process.handles import Handles, Poisoned
from torchyard.engine.programs import jobs
from torchyard.engine.replicas.channel import ServerChannel
from torchyard.engine.system import host
from torchyard.engine.system.heartbeat import ASKED, heartbeat
from torchyard.engine.system.pipe import Pipe
from torchyard.engine.tensors import values
from torchyard.engine.tensors.describe import Observer
from torchyard.engine.tensors.devices import is_gpu, name_of
from torchyard.engine.tokenizing.calls import TokenizerCalls
from torchyard.wire import MAX_MESSAGE_BYTES, VERSION, messages
from torchyard.wire.answers import read_answer, read_form
from torchyard.wire.connection import Connection, ConnectionLost
from torchyard.wire.messages import Definition, Failure, Mode, ProtocolError
from torchyard.wire.replicas import Channel, OpenChannel, ReplicaError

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
    def __init__(
        self, connection: Connection, device: torch.device, local_pool: OpenChannel | None = None
    ) -> None:
        self.handles = Handles()
        self.doubts_device = False
        """Whether an error came from the GPU itself, which may then be unusable."""
        self.context = Context(
            device, Modes(device), self._call_back, self._keep, self.handles.live.get, self._open_channel
        )
        self.context.is_beside_script = local_pool is not None
        self.context.faults = Faults(device) if is_gpu(device) else None
        self._watch = self.context.watch = Watch(self.context)
        self._remember = self._watch.trail.entries.append
        self._connection, self._local_pool = connection, local_pool
        self._halt: Failure | None = None
        self._unconfirmed: list[tuple[int, range]] = []  # the ids made by each call since a check was queued
        self._signatures: dict[int, Signature | Exception] = {}
        self._recordings: dict[int, tuple[list[Any], list[Any]]] = {}
        self._reply = _Reply(0)
        self._shared_memory = host.memory_of(os.getpid())
        self._memory_due = 0.0
        self._told_tier: str | None = None
        self._returned: list[list[Any]] = []  # for each hook in progress, its result once it has come
        self._next_own_id = 0  # what the engine hands out, as it does a hook's tensors, counts down from zero
        tokenizer = TokenizerCalls(self.handles.live.get, self._hand_out)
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
            messages.RESUME: self._resume,
            messages.REHEARSE: self._rehearse,
            messages.BARRIER: self._barrier,
            messages.TOKENIZE: lambda *fields: self._give(tokenizer.take(*fields)),
            messages.TOKENIZED: lambda start: self._give(tokenizer.give(start)),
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
            self._watch.trail.begin_message(position, message or b"")
            page = heartbeat.page
            for command in self._expanded(commands):
                if page[ASKED]:
                    heartbeat.answer()
                try:
                    self._commands[command[0]](*command[1:])
                except ConnectionLost:
                    raise
                except Exception as error:
                    reply.failures.append(self._failure(error))
                reply.position += 1
        except (ProtocolError, ValueError, TypeError, LookupError) as error:
            reply.failures.append(Failure(reply.position, reply.position, "ProtocolError", str(error)[:500]))
        self._settle()
        self._reply = outer
        self._send(reply)
        self._watch.trail.end_message()

    def _send(self, reply: _Reply) -> None:
        notes = [(position, *warning) for warning, position in reply.warnings.items()]
        fields = [messages.REPLY, reply.first, reply.results, reply.failures, notes]
        fields += self._watch.reports, bool(self._watch.unread)
        self._watch.reports = []
        now, tier = time.monotonic(), self.context.tier
        if now >= self._memory_due or now - reply.started > _SLOW_SECONDS or tier != self._told_tier:
            self._memory_due, self._told_tier = now + _MEMORY_SECONDS, tier
            fields += self._memory(), tier
        message = messages.pack(fields)
        if len(message) > MAX_MESSAGE_BYTES:
            problem = f"The answer is larger than a message may be ({MAX_MESSAGE_BYTES} bytes)"
            failures = [Failure(at, at, "MemoryError", problem) for at, _ in reply.results[:1000]]
            message = messages.pack(
                [messages.REPLY, reply.first, [], reply.failures[:1000] + failures, [], [], False]
            )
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
        if isinstance(error, Fault):
            position, error = error.origin, error.error
        known = ("LinAlgError", "_LinAlgError", "OutOfMemoryError", "ProtocolError")
        kind = next(k for k in type(error).__mro__ if k.__module__ == "builtins" or k.__name__ in known)
        name, message = kind.__name__.lstrip("_"), str(error)[:20_000]
        if refusal := heartbeat.refused_memory(name, message):
            name, message = "OutOfMemoryError", refusal
        self.doubts_device |= is_gpu(self.context.device) and "CUDA error" in message
        note = "\n".join(getattr(error, "__notes__", ()))
        return Failure(position, position, name, message, note, isinstance(error, messages.Misprediction))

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
            signature = self._signatures[number] = Signature(Definition(*definition), self.context, True)
            if answer is not None:
                signature.expect(read_answer(answer), verify)
        except Exception as error:
            self._signatures[number] = error  # raised by the call that follows, at its line

    def _call(self, number: int, ids: list[int], numbers: list[Any], first: int, freed: list[int]) -> None:
        handles, faults = self.handles, self.context.faults
        if freed:
            handles.free(freed)
        signature = self._signature(number)
        if signature.answer is None:
            raise ProtocolError(f"{signature.operation.name} has no known answer, so it must be asked")
        if faults is not None:
            faults.origin = self._reply.position
            if faults.pending and signature.operation.waits_for_checks:
                self._settle()
        if self._halt is None or not signature.is_skippable:
            if self._watch.is_on:
                self._remember((self._reply.position, number, signature, ids, numbers, first))
            try:
                handles.add(first, signature.call(handles.get(ids), numbers))
                if faults is not None and faults.pending:
                    self._unconfirmed.append(
                        (faults.origin, range(first, first + len(signature.answer.outputs)))
                    )
                return
            except ConnectionLost:
                raise
            except Exception as error:
                if not isinstance(error, Fault):
                    self._settle()  # an earlier call's error comes first
                self._halt_for(error)
        assert self._halt is not None
        # The client takes the changed forms for granted, so it cannot go on with those tensors either.
        changed = [ids[change.handle] for change in signature.answer.changes]
        handles.poison(self._halt, [*range(first, first + len(signature.answer.outputs)), *changed])

    def _halt_for(self, error: Exception) -> None:
        """Natively the script would have stopped here, so calls are skipped until it has been told."""
        if self._halt is None:
            self._halt = self._failure(error)
            self._reply.failures.append(self._halt)
        for position, made in self._unconfirmed:
            if position >= self._halt.position:
                self.handles.poison(self._halt, filter(self.handles.live.__contains__, made))

    def _settle(self) -> None:
        """On a GPU, wait to hear whether the values that calls were given have passed their checks."""
        if self.context.faults is not None:
            try:
                self.context.faults.settle()
            except (Fault, RuntimeError) as error:
                self._halt_for(error)
            self._unconfirmed.clear()

    def _resume(self, position: int) -> None:
        self._settle()
        if self._halt is not None and self._halt.position >= position:
            self._halt = None

    def _refuse_if_halted(self) -> None:
        self._settle()
        if self._halt is not None:
            raise Poisoned(self._halt)

    def _ask(self, number: int, ids: list[int], numbers: list[Any], first: int, freed: list[int]) -> None:
        self.handles.free(freed)
        self._refuse_if_halted()
        self._watch.settle()
        signature, faults = self._signature(number), self.context.faults
        if faults is not None:
            faults.origin = self._reply.position
        asked = Asked(signature.operation, signature.definition)
        if self._watch.is_on:
            self._remember((self._reply.position, number, asked, ids, numbers, first))
        try:
            answer, new = signature.ask(self.handles.get(ids), numbers)
        finally:
            if faults is not None:
                faults.settle()
        asked.answer = answer
        self.handles.add(first, new)
        self._reply.results.append((self._reply.position, answer))

    def _rehearse(self, definition: list[Any], forms: list[Any], aliasing: Any, numbers: list[Any]) -> None:
        self._settle()
        answer = None
        with contextlib.suppress(Exception):  # the real call is then asked, and fails at its own line
            answer = rehearse(
                self.context, Definition(*definition), [*map(read_form, forms)], aliasing, numbers
            )
        self._reply.results.append((self._reply.position, answer))

    def _read(self, handle: int, storage_limit: int, start: int, count: int) -> None:
        self._settle()
        (tensor,) = self.handles.get([handle])
        self._reply.results.append((self._reply.position, values.read(tensor, storage_limit, start, count)))
        self._watch.settle()
        if count == 1:
            self._watch.check_read(handle, tensor, self._reply.position)

    def _barrier(self) -> None:
        self._watch.settle()
        self._give(None)

    def _forget(self) -> None:
        self._signatures.clear()
        self._recordings.clear()

    def _keep(self, handle: int, value: Any) -> None:
        self.handles.add(handle, [value])

    def _hand_out(self, value: Any) -> int:
        self._next_own_id -= 1
        self._keep(self._next_own_id, value)
        return self._next_own_id

    def _give(self, result: Any) -> None:
        self._reply.results.append((self._reply.position, result))

    def _open_channel(self) -> Channel:
        if self._local_pool is not None:
            return self._local_pool(name_of(self.context.device))
        if heartbeat.watched and isinstance(self._connection, Pipe):
            self._connection = ServerChannel(self._connection)
        if not isinstance(self._connection, ServerChannel):
            raise ReplicaError("This engine has no server to ask.")
        return self._connection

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
            self._watch.trail.can_pack = False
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
            self._refuse_if_halted()
            result = self._signature(number).result(self.handles.get(ids), numbers)
        except Exception as error:
            result = RuntimeError(self._failure(error).message)
        self._returned[-1].append(result)
