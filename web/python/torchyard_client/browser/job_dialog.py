"""Answers the Jobs dialog, whose other end is web/src/features/jobs/steps.ts. The page sends the job."""

import base64
import gc
import json
from typing import Any

from torchyard_client.compiled.prepared import PreparedStep
from torchyard_client.compiled.reachable import script_variables
from torchyard_client.core.handle import Handle
from torchyard_client.stage.screen import screen

MAX_LISTED = 50
MAX_MIB = 64


def list_steps(question: str) -> None:
    """Those that train come first."""
    variables = {id(value): name for name, value in script_variables().items()}
    steps: list[dict[str, Any]] = [
        {
            "key": key,
            "name": variables.get(id(step), "step")[:100],
            "operations": len(step._replay.recording.program["ops"]) if step._replay else 0,
            "trained": _count_trained(step),
        }
        for key, step in _prepared_steps().items()
    ]
    _answer(question, steps=sorted(steps, key=lambda step: -step["trained"])[:MAX_LISTED])


def request_step(question: str, key: int, steps: int) -> None:
    step = _prepared_steps().get(key)
    if step is None:
        return _answer(question, refusal="The script no longer has that step. Open Jobs again.")
    try:
        recording, inputs = step._for_job()
    except Exception as error:  # the step may be recorded again here, and raise anything
        return _answer(question, refusal=str(error))
    tensors: list[Any] = [each for each in (*inputs, *recording.state) if isinstance(each, Handle)]
    too_large = (
        f"The page sends up to {MAX_MIB} MiB of tensors. For more, "
        'save the request with step.request(steps).save("job") under `torchyard run`.'
    )
    if sum(tensor.numel() * tensor.element_size() for tensor in tensors) > MAX_MIB * 2**20:
        return _answer(question, refusal=too_large)
    try:
        request = step.request(steps)
    except ValueError as error:
        return _answer(question, refusal=str(error))
    if len(request.safetensors) > MAX_MIB * 2**20:
        return _answer(question, refusal=too_large)
    safetensors = base64.b64encode(request.safetensors).decode()
    parts = {name: json.dumps(request.body[name]) for name in ("program", "weights", "usage")}
    return _answer(question, **parts, safetensors=safetensors)


def _answer(question: str, **answer: Any) -> None:
    screen.display.send({"type": "prepared", "question": question, "answer": json.dumps(answer)})


def _prepared_steps() -> dict[int, PreparedStep]:
    gc.collect()
    steps = (each for each in gc.get_objects() if issubclass(type(each), PreparedStep))
    return {step._key: step for step in steps if step._cache is not None}


def _count_trained(step: PreparedStep) -> int:
    if step._replay is None:
        return 0
    program = step._replay.recording.program
    tensors = dict(zip(program["parameters"], step._replay.state, strict=False))
    groups = [group for optimizer in program["optimizers"].values() for group in optimizer["groups"]]
    return sum(tensors[name].numel() for group in groups for name in group["params"] if name in tensors)
