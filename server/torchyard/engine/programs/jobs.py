"""Runs a submitted job to its end on this engine. `wire/jobs.py` describes the conversation."""

import array
import math
import time
from collections.abc import Iterable
from typing import Any

import torch

from torchyard.engine.ops.context import Context
from torchyard.engine.programs.flat import blaming
from torchyard.engine.programs.job_state import JobState, packed_tensors
from torchyard.engine.programs.program import Program
from torchyard.engine.system.heartbeat import heartbeat
from torchyard.engine.tensors.devices import describe_device, name_of
from torchyard.wire import bundles
from torchyard.wire.connection import Connection
from torchyard.wire.jobs import MAX_RESULT_VALUES, decode_job_reply, pieces, progress
from torchyard.wire.program import ProgramError

_CHUNK_SECONDS = 0.05
_REPORT_SECONDS = 0.2
_TRAINING_PER_SAVING = 10
"""A job trains for at least this many times as long as its last checkpoint took."""


def run_job(job: dict[str, Any], context: Context, connection: Connection) -> dict[str, Any]:
    program = None
    try:
        bundle = _receive_bundle(connection, job.get("bundle_bytes", 0))
        program = Program(job["program"], context)
        program.tiers.keep_one(job.get("tier"))
        if job["seed"] is not None:
            torch.manual_seed(job["seed"])
        state = JobState(program, context.device)
        state.load(job["tensors"], bundle, job.get("stored", []))
        del bundle
        outputs = _train(program, state, job, connection)
        with blaming("program.outputs"):
            return {"result": _finish(program, state, outputs, job, context, connection)}
    except ProgramError as error:
        return {"error": {"type": "ProgramError", "message": error.problem, "field": error.field}}
    except Exception as error:
        if program is None or program.failed_at is None:
            raise
        name = program.source["ops"][program.failed_at]["op"]
        field = f"program.ops[{program.failed_at}]"
        kind, message = type(error).__name__, "\n".join([str(error), *getattr(error, "__notes__", ())])
        if refusal := heartbeat.refused_memory(kind, message):
            kind, message = "OutOfMemoryError", refusal
        return {"error": {"type": kind, "message": f"{name}: {message}", "field": field}}


def _receive_bundle(connection: Connection, size: int) -> bundles.Bundle:
    parts = []
    while size > 0:
        piece = decode_job_reply(connection.receive() or b"")["piece"]
        parts.append(piece)
        size -= len(piece)
    return bundles.read_bundle(b"".join(parts))


def _send_bundle(connection: Connection, bundle: bundles.Bundle) -> None:
    for piece in pieces(bundles.write_bundle(bundle)):
        connection.send(piece)


def _train(
    program: Program, state: JobState, job: dict[str, Any], connection: Connection
) -> list[torch.Tensor]:
    """Where the chunks, reports and checkpoints fall depends on the clock, and changes no result."""
    step, chunk, losses = job.get("step", 0), 1, array.array("f")
    interval = job.get("checkpoint_seconds", math.inf)
    report_due, checkpoint_due = 0.0, time.monotonic() + interval
    while True:
        count, started = min(chunk, job["steps"] - step), time.monotonic()
        outputs, new_losses = program.run(count)
        losses.extend(new_losses.tolist())
        step, now = step + count, time.monotonic()
        chunk = chunk * 2 if now - started < _CHUNK_SECONDS else chunk
        last = step == job["steps"]
        if last or now >= min(report_due, checkpoint_due):
            _check_size([*state.tensors().values(), *outputs], job.get("max_bytes", math.inf))
            connection.send(progress(step=step, losses=losses.tobytes(), tier=program.tiers.kept))
            report_due, losses = now + _REPORT_SECONDS, array.array("f")
        if last:
            return outputs
        if now >= checkpoint_due:
            if state.is_restorable():  # otherwise an earlier checkpoint, or the start, leads to the same end
                _send_bundle(connection, state.save())
                connection.send(progress(checkpoint=True))
            saved = time.monotonic()
            checkpoint_due = saved + max(interval, _TRAINING_PER_SAVING * (saved - now))


def _check_size(tensors: Iterable[torch.Tensor], limit: float) -> None:
    size = sum(tensor.numel() * tensor.element_size() for tensor in tensors)
    if size > limit:
        raise ProgramError(
            "program",
            f"its tensors, optimizer state and outputs take {size / 2**20:.1f} MiB; "
            f"this server's limit is {limit / 2**20:g} MiB (TORCHYARD_JOB_MIB)",
        )


def _finish(
    program: Program,
    state: JobState,
    last_outputs: list[torch.Tensor],
    job: dict[str, Any],
    context: Context,
    connection: Connection,
) -> dict[str, Any]:
    outputs = dict(zip(program.source["outputs"], last_outputs, strict=True))
    if "checkpoint_seconds" in job:
        packed = packed_tensors({bundles.OUTPUT + name: tensor for name, tensor in outputs.items()})
        if state.shares_memory():
            packed[bundles.SHARED] = bundles.Packed("uint8", [0], b"")
        _send_bundle(connection, state.save() | packed)
    lasting = ((name, program.value(source)) for name, source in job["weights"].items())
    weights = {name: value for name, value in lasting if isinstance(value, torch.Tensor)}
    result: dict[str, Any] = {"backend": describe_device(name_of(context.device))}
    room = MAX_RESULT_VALUES
    for field, tensors in (("outputs", outputs), ("tensors", weights)):
        count = sum(map(_listed_size, tensors.values()))
        result[field] = {name: _listed(tensor) for name, tensor in tensors.items()} if count <= room else None
        room -= count if count <= room else 0
    return result


def _listed_size(tensor: torch.Tensor) -> int:
    """An empty tensor may still be a great many empty lists."""
    return math.prod(max(size, 1) for size in tensor.shape)


def _listed(tensor: torch.Tensor) -> Any:
    dense = tensor.detach().to_dense()
    return (torch.view_as_real(dense.resolve_conj()) if dense.is_complex() else dense).tolist()
