"""Answers the Jobs dialog, whose other end is web/src/jobs/offers.ts. Nothing here sends a job: the page does."""

import base64
import gc
import json
import re
import sys
from typing import Any

import torch

from torchyard_client.compiled.prepared import PreparedStep
from torchyard_client.core.handle import Handle
from torchyard_client.screen import screen

MAX_LISTED = 50
MAX_MIB = 64

_RECORDED_NAME = re.compile(r"[vtg][0-9_]+")


def list_steps(question: str) -> None:
    """Those that train come first."""
    variables = {id(value): name for name, value in _variables().items()}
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


def offer_step(question: str, key: int, steps: int) -> None:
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
        request = step.request(steps, names=_names(tensors))
    except ValueError as error:
        return _answer(question, refusal=str(error))
    if len(request.safetensors) > MAX_MIB * 2**20:
        return _answer(question, refusal=too_large)
    safetensors = base64.b64encode(request.safetensors).decode()
    return _answer(question, program=json.dumps(request.body["program"]), safetensors=safetensors)


def _answer(question: str, **answer: Any) -> None:
    screen._display.send({"type": "prepared", "question": question, "answer": json.dumps(answer)})


def _variables() -> dict[str, Any]:
    return {name: value for name, value in vars(sys.modules["__main__"]).items() if not name.startswith("_")}


def _living(kind: type) -> list[Any]:
    return [each for each in gc.get_objects() if issubclass(type(each), kind)]


def _prepared_steps() -> dict[int, PreparedStep]:
    gc.collect()
    return {step._key: step for step in _living(PreparedStep) if step._cache is not None}


def _count_trained(step: PreparedStep) -> int:
    if step._replay is None:
        return 0
    program = step._replay.recording.program
    tensors = dict(zip(program["parameters"], step._replay.state, strict=False))
    groups = [group for optimizer in program["optimizers"].values() for group in optimizer["groups"]]
    return sum(tensors[name].numel() for group in groups for name in group["params"] if name in tensors)


def _names(tensors: list[Handle]) -> dict[str, Any]:
    """Names by which the job's weights can be loaded again.

    One model's tensors are named as in its state dict. Those of several begin with their models' variables,
    and any other has the name of its own variable.
    """
    wanted = {id(tensor) for tensor in tensors}
    variables = {id(value): name for name, value in _variables().items()}
    modules = _living(torch.nn.Module)
    parts = {id(child) for module in modules for child in module.children()}
    models = [
        (variables.get(id(module)), held)
        for module in modules
        if id(module) not in parts
        and (held := {k: v for k, v in module.state_dict(keep_vars=True).items() if id(v) in wanted})
    ]
    names: dict[str, Any] = {}
    for number, (variable, held) in enumerate(models, 1):
        prefix = f"{variable or f'model{number}'}." if len(models) > 1 else ""
        names |= {prefix + name: tensor for name, tensor in held.items()}
    named = {id(tensor) for tensor in names.values()}
    for name, value in _variables().items():
        if id(value) in wanted - named and not _RECORDED_NAME.fullmatch(name):
            names.setdefault(name, value)
    return names
