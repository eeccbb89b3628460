"""A job: a program, its tensors and a number of steps, for an engine of its own. See docs/reference/programs.md.

The engine gets the job as one message, and then its bundle in pieces. Its PROGRESS messages hold `step`
with `losses` and `tier`, or a `piece` of a bundle, or `checkpoint`, which says that the pieces before it are one. The
final bundle's pieces come just before the REPLY.
"""

import array
import math
from collections.abc import Collection, Iterator
from typing import Any, Literal

from torchyard.wire import MAX_MESSAGE_BYTES, VERSION, bundles, messages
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
"""How many numbers a result lists. Larger outputs and weights are only in the final bundle."""
LOSS_BYTES = 4
"""Losses travel and are stored as little-endian float32."""

Tier = Literal["flat", "compiled"]

FIELDS = {"program", "tensors", "optimizer", "steps", "seed", "weights", "usage"}
MAX_WEIGHT_NAME_LENGTH = 1000
MAX_USAGE_LENGTH = 200_000


def tensor_names(program: dict[str, Any], roles: Collection[str] = NAME_LISTS) -> list[str]:
    return [name for role in roles for name in program.get(role, [])]


def weight_names(body: dict[str, Any]) -> dict[str, str]:
    """For each name in a job's weights, the program's tensor that has its value."""
    lasting = tensor_names(body["program"], ("parameters", "state"))
    return dict(body.get("weights", {name: name for name in lasting}))


def _check_weights(body: dict[str, Any]) -> None:
    tensors = set(tensor_names(body["program"]))
    for name, source in expect(body.get("weights", {}), dict, "weights").items():
        if len(name) > MAX_WEIGHT_NAME_LENGTH or name == "__metadata__" or not name.isprintable():
            raise ProgramError("weights", f"{name[:100]!r} cannot be a name in a safetensors file")
        if expect(source, str, f"weights.{name}") not in tensors:
            raise ProgramError(
                f"weights.{name}", "must name one of the program's inputs, parameters or state"
            )
    usage = expect(body.get("usage", ""), str, "usage")
    if len(usage) > MAX_USAGE_LENGTH or not usage.replace("\n", "").isprintable():
        raise ProgramError("usage", f"must be up to {MAX_USAGE_LENGTH} printable characters and line breaks")


def whole_program(body: dict[str, Any]) -> dict[str, Any]:
    """Check a body's program, and give all that one step does."""
    program: Any = body.get("program")
    check_program(program)
    for role in NAME_LISTS:
        for index, name in enumerate(program.get(role, [])):
            if name.startswith(bundles.RESERVED) or name == "__metadata__":
                raise ProgramError(f"program.{role}[{index}]", f"the name {name!r} is reserved")
    _check_weights(body)
    if "optimizer" in body:
        program = _with_training(program, body["optimizer"])
    if any(operation.get("autocast") for operation in program["ops"]):
        # Otherwise each step would use the low-precision weights that the first one cached.
        program = {**program, "ops": [*program["ops"], {"op": "clear_autocast_cache"}]}
    return dict(program)


def check_job(body: Any, bundled: Collection[str] = ()) -> dict[str, Any]:
    """Check a submitted body, which comes with a bundle of these names, and give the job for an engine."""
    expect_fields(body, FIELDS, "body")
    program = whole_program(body)
    steps = expect(body.get("steps", 1), int, "steps")
    if not 1 <= steps <= MAX_STEPS:
        raise ProgramError("steps", f"must be from 1 to {MAX_STEPS}")
    if "seed" in body and not 0 <= expect(body["seed"], int, "seed") < 2**64:
        raise ProgramError("seed", "must be from 0 to 2**64 - 1")
    tensors = expect(body.get("tensors", {}), dict, "tensors")
    needed = tensor_names(program)
    for name in needed:
        given = (name in tensors) + (name in bundled) + (bundles.GENERATOR + name in bundled)
        if given != 1:
            problem = "is given twice" if given else "is missing, and the program needs it"
            raise ProgramError(f"tensors.{name}", problem)
    expect_fields(tensors, set(needed), "tensors")
    job = {"program": program, "tensors": tensors, "steps": steps, "seed": body.get("seed")}
    return job | {"weights": weight_names(body)}


def usable_names(program: dict[str, Any], names: Collection[str]) -> dict[str, str | None]:
    """Those of a bundle's names that a program has a use for, each with the tensor that it belongs to."""
    owners: dict[str, str] = {}
    for name in tensor_names(program):
        owners |= dict.fromkeys((name, bundles.GRADIENT + name, bundles.GENERATOR + name), name)
    prefixes = {
        bundles.optimizer_prefix(name, optimizer["kind"], parameter): parameter
        for name, optimizer in program.get("optimizers", {}).items()
        for group in optimizer["groups"]
        for parameter in group["params"]
    }
    found = {name: owners.get(name) or prefixes.get(bundles.without_key(name)) for name in names}
    return {name: owner for name, owner in found.items() if owner or name.startswith(bundles.RANDOM)}


def job_message(job: dict[str, Any]) -> bytes:
    """`job` is what `check_job` gave, and may add:

    `bundle_bytes`, the size of the bundle that follows; `stored`, its tensors that need not be sent back while
    unchanged; `step`, the steps already taken; `tier`, if that is decided; `max_bytes`, the limit on its tensors; and
    `checkpoint_seconds`, without which the engine sends no bundles.
    """
    try:
        message = messages.pack([VERSION, 0, [[messages.JOB, job]]])
    except (OverflowError, ValueError) as error:
        raise ProgramError(
            "body", f"holds a number too large or lists nested too deeply ({error})"
        ) from error
    if len(message) > MAX_MESSAGE_BYTES:
        raise ProgramError("tensors", f"take more than {MAX_MESSAGE_BYTES} bytes")
    return message


def encode_job(body: Any) -> bytes:
    """Check a body that needs no bundle, and give the message for the engine."""
    return job_message(check_job(body))


def progress(**fields: Any) -> bytes:
    return messages.pack([messages.PROGRESS, fields])


def pieces(bundle: bytes) -> Iterator[bytes]:
    view = memoryview(bundle)
    for start in range(0, len(view), messages.CHUNK_BYTES):
        yield progress(piece=view[start : start + messages.CHUNK_BYTES])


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
    """Give the fields of a PROGRESS while the job runs, and at last `result` or `error`."""
    kind, *content = messages.unpack(message)
    if kind == messages.PROGRESS:
        return dict(content[0])
    _, results, failures, *_ = content
    if failures:
        failure = messages.Failure(*failures[0])
        return {"error": {"type": failure.type, "message": failure.message, "field": None}}
    outcome: dict[str, Any] = _json_safe(results[0][1])
    return outcome


def listed_losses(losses: bytes) -> list[float | str]:
    return [loss if math.isfinite(loss) else str(loss) for loss in array.array("f", losses)]


def _json_safe(value: Any) -> Any:
    """JSON has no infinity or NaN, so they become the text "inf", "-inf" and "nan"."""
    if isinstance(value, dict):
        return {name: _json_safe(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_json_safe(item) for item in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
