"""A job: a program, its tensors and a number of steps, sent to an engine of its own as one message."""

import math
from typing import Any

from torchyard.wire import MAX_MESSAGE_BYTES, VERSION, messages
from torchyard.wire.program import (
    NAME_LISTS,
    ProgramError,
    check_optimizer_kind,
    check_program,
    expect,
    expect_fields,
)

MAX_STEPS = 1_000_000
MAX_RESULT_VALUES = 1_000_000
"""How many numbers a job's outputs, parameters and state may hold together."""


def encode_job(body: Any) -> bytes:
    """Check a submitted body and give the message for the engine."""
    expect_fields(body, {"program", "tensors", "optimizer", "steps", "seed"}, "body")
    program = body.get("program")
    check_program(program)
    steps = expect(body.get("steps", 1), int, "steps")
    if not 1 <= steps <= MAX_STEPS:
        raise ProgramError("steps", f"must be from 1 to {MAX_STEPS}")
    if "seed" in body and not 0 <= expect(body["seed"], int, "seed") < 2**64:
        raise ProgramError("seed", "must be from 0 to 2**64 - 1")
    tensors = expect(body.get("tensors", {}), dict, "tensors")
    needed = [name for role in NAME_LISTS for name in program.get(role, [])]
    for name in needed:
        if name not in tensors:
            raise ProgramError(f"tensors.{name}", "is missing, and the program needs it")
    expect_fields(tensors, set(needed), "tensors")
    if "optimizer" in body:
        program = _with_training(program, body["optimizer"])
    job = {"program": program, "tensors": tensors, "steps": steps, "seed": body.get("seed")}
    try:
        message = messages.pack([VERSION, 0, [[messages.JOB, job]]])
    except (OverflowError, ValueError) as error:
        raise ProgramError(
            "body", f"holds a number too large or lists nested too deeply ({error})"
        ) from error
    if len(message) > MAX_MESSAGE_BYTES:
        raise ProgramError("tensors", f"take more than {MAX_MESSAGE_BYTES} bytes")
    return message


def _with_training(program: dict[str, Any], optimizer: Any) -> dict[str, Any]:
    """Wrap a forward pass in the usual step, which minimises its first output."""
    settings = dict(expect(optimizer, dict, "optimizer"))
    kind = settings.pop("kind", None)
    check_optimizer_kind(kind, "optimizer.kind")
    if program.get("optimizers") or any(operation["op"] == "backward" for operation in program["ops"]):
        raise ProgramError("optimizer", "is for a program with no backward pass or optimizer of its own")
    for role in ("parameters", "outputs"):
        if not program.get(role):
            raise ProgramError(f"program.{role}", "must not be empty when there is an optimizer")
    parameters = program["parameters"]
    return {
        **program,
        "optimizers": {"optimizer": {"kind": kind, "groups": [{**settings, "params": parameters}]}},
        "ops": [
            *program["ops"],
            {"op": "clear_grads", "args": [[{"ref": name} for name in parameters]]},
            {"op": "backward", "args": [{"ref": program["outputs"][0]}]},
            {"op": "step", "args": ["optimizer"]},
        ],
    }


def decode_job_reply(message: bytes) -> dict[str, Any]:
    """Give `{"losses": …}` while the job runs, and at last `{"result": …}` or `{"error": …}`."""
    kind, *content = messages.unpack(message)
    if kind == messages.PROGRESS:
        return {"losses": _json_safe(content[0])}
    _, results, failures, _ = content
    if failures:
        failure = messages.Failure(*failures[0])
        return {"error": {"type": failure.type, "message": failure.message, "field": None}}
    outcome: dict[str, Any] = _json_safe(results[0][1])
    return outcome


def _json_safe(value: Any) -> Any:
    """JSON has no infinity or NaN, so they become the text "inf", "-inf" and "nan"."""
    if isinstance(value, dict):
        return {name: _json_safe(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_json_safe(item) for item in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
