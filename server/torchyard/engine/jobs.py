"""Runs a submitted job to its end on this engine."""

import time
from collections.abc import Callable
from typing import Any

import torch

from torchyard.engine.arguments import named
from torchyard.engine.context import Context
from torchyard.engine.devices import describe_device
from torchyard.engine.programs import Program, blaming
from torchyard.wire.jobs import MAX_RESULT_VALUES
from torchyard.wire.program import NAME_LISTS, ProgramError, expect_fields

_REPORT_SECONDS = 0.1


def _tensor(description: Any, field: str, device: torch.device) -> torch.Tensor:
    """Nested lists are float32, so that `1` and `1.0` mean the same; an object can name another dtype."""
    if not isinstance(description, dict):
        description = {"values": description}
    expect_fields(description, {"values", "dtype"}, field)
    with blaming(field):
        dtype = named("dtype", description.get("dtype", "float32"))
        exact = torch.tensor(
            description.get("values"), dtype=None if dtype.is_floating_point else torch.float64
        )
        tensor = torch.tensor(description["values"], dtype=dtype)
        if not (dtype.is_floating_point or dtype.is_complex) and not torch.equal(tensor.double(), exact):
            raise ValueError(f"holds a value that {dtype} cannot represent")
        return tensor.to(device)


def _listed(tensors: dict[str, torch.Tensor]) -> dict[str, Any]:
    return {name: (torch.view_as_real(t) if t.is_complex() else t).tolist() for name, t in tensors.items()}


def run_job(job: dict[str, Any], context: Context, report: Callable[[list[float]], None]) -> dict[str, Any]:
    program = None
    try:
        program = Program(job["program"], context)
        return {"result": _train(program, job, context, report)}
    except ProgramError as error:
        return {"error": {"type": "ProgramError", "message": error.problem, "field": error.field}}
    except Exception as error:
        if program is None or program.failed_at is None:
            raise
        name = program.source["ops"][program.failed_at]["op"]
        field = f"program.ops[{program.failed_at}]"
        return {"error": {"type": type(error).__name__, "message": f"{name}: {error}", "field": field}}


def _train(
    program: Program, job: dict[str, Any], context: Context, report: Callable[[list[float]], None]
) -> dict[str, Any]:
    source = program.source
    names = [name for role in NAME_LISTS for name in source.get(role, [])]
    tensors = {name: _tensor(job["tensors"][name], f"tensors.{name}", context.device) for name in names}
    for name in source.get("parameters", []):
        with blaming(f"tensors.{name}"):
            tensors[name].requires_grad_()
    if job["seed"] is not None:
        torch.manual_seed(job["seed"])
    program.bind(list(tensors.values()))
    weights = {name: tensors[name] for role in ("parameters", "state") for name in source.get(role, [])}
    done, chunk = 0, 1
    outputs: list[torch.Tensor] = []
    while done < job["steps"]:
        count, started = min(chunk, job["steps"] - done), time.monotonic()
        outputs, losses = program.run(count)
        if sum(tensor.numel() for tensor in (*outputs, *weights.values())) > MAX_RESULT_VALUES:
            raise ProgramError("program.outputs", f"with the weights, hold over {MAX_RESULT_VALUES} values")
        report(losses.tolist())
        done += count
        if time.monotonic() - started < _REPORT_SECONDS:
            chunk *= 2
    return {
        "backend": describe_device(context.device.type),
        "outputs": _listed(dict(zip(source["outputs"], outputs, strict=True))),
        "tensors": _listed(weights),
    }
