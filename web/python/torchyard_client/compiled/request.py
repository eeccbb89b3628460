"""A prepared step as a REST job, which goes on from the present weights, optimizer state and generators."""

import base64
import json
import operator
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from torchyard.wire import bundles
from torchyard.wire.bundles import Packed
from torchyard.wire.jobs import MAX_STEPS, check_job, tensor_names
from torchyard.wire.program import MAX_NAME_LENGTH, cleared_first
from torchyard.wire.safe_format import CODES
from torchyard_client.compiled.job_weights import Weights, found_weights, given_weights, memory_of
from torchyard_client.compiled.recording import Recording
from torchyard_client.core import generators, reading
from torchyard_client.core.dispatch import query
from torchyard_client.core.handle import Handle
from torchyard_client.core.internals import meta_of, storage_of
from torchyard_client.files import transfer

_RESERVED_NAME = re.compile(r"[gntuv][0-9_]+|@.*|__metadata__|")
"""Those that a recording gives, and those that a job refuses."""


@dataclass(frozen=True)
class JobRequest:
    """What `POST /api/v1/submit` takes: as a form of these two parts, or else as `json()`."""

    body: dict[str, Any] = field(repr=False)
    safetensors: bytes = field(repr=False)

    def __repr__(self) -> str:
        return (
            f"<JobRequest of {self.body['steps']:,} steps, with {len(self.safetensors):,} bytes of tensors>"
        )

    def json(self) -> str:
        """The whole request as one text. A server takes up to 16 MiB of it."""
        return json.dumps({**self.body, "safetensors": base64.b64encode(self.safetensors).decode()})

    def curl(self) -> str:
        """A shell command that sends it, given the variables SERVER and TOKEN."""
        options = '--header "Authorization: Bearer $TOKEN" --data-binary @-'
        return f"curl \"$SERVER/api/v1/submit\" {options} <<'END'\n{self.json()}\nEND\n"

    def save(self, stem: str | os.PathLike[str] = "job") -> None:
        """Write the form's parts, as STEM.json and STEM.safetensors."""
        Path(f"{os.fspath(stem)}.json").write_text(json.dumps(self.body, indent=1) + "\n")
        Path(f"{os.fspath(stem)}.safetensors").write_bytes(self.safetensors)


def make_request(
    recording: Recording, inputs: list[Handle], steps: int, names: Any, title: str
) -> JobRequest:
    if not 1 <= operator.index(steps) <= MAX_STEPS:
        raise ValueError(f"A job takes from 1 to {MAX_STEPS:,} steps, not {steps}")
    recorded = dict(zip(tensor_names(recording.program), [*inputs, *recording.state], strict=True))
    weights = _weights(recording, recorded, names)
    sources, unused = _sources(recorded, weights.tensors)
    recorded |= unused
    new_names = _new_names(recorded, sources, weights.others)
    values = {new_names.get(name, name): value for name, value in recorded.items()}
    _check_apart(values, {new_names.get(name, name) for name in _written(recording)})

    program = _renamed({**recording.program, "state": [*recording.program["state"], *unused]}, new_names)
    # In a job, only a parameter requires a gradient.
    program["parameters"] += [name for name in program["inputs"] if meta_of(values[name]).requires_grad]
    program["inputs"] = [name for name in program["inputs"] if not meta_of(values[name]).requires_grad]
    tensors = dict(_lasting(values, program))
    for binding in recording.optimizers:
        optimizer = program["optimizers"][binding.name]
        for group, settings in zip(optimizer["groups"], binding.settings(), strict=True):
            group.update(settings)
        parameters = [name for group in optimizer["groups"] for name in group["params"]]
        for index, key, tensor in binding.state():
            if isinstance(tensor, Handle):
                tensors[
                    bundles.optimizer_prefix(binding.name, optimizer["kind"], parameters[index]) + key
                ] = tensor

    body = {
        "program": program,
        "steps": operator.index(steps),
        "weights": {name: new_names.get(source, source) for name, source in sources.items()},
        "usage": weights.usage,
    }
    check_job(body, tensors)
    return JobRequest({"title": title, **body} if title else body, _safetensors(tensors))


def _weights(recording: Recording, recorded: dict[str, Any], names: Any) -> Weights:
    tensors = {name: value for name, value in recorded.items() if isinstance(value, Handle)}
    if names is not None:
        return given_weights(names, list(tensors.values()))
    order, optimizers = list(recorded), recording.program["optimizers"].values()
    changed = {order[index] for index in recording.writes}
    changed |= {name for each in optimizers for group in each["groups"] for name in group["params"]}
    return found_weights(list(tensors.values()), [tensors[name] for name in tensors if name in changed])


def _sources(recorded: dict[str, Any], weights: dict[str, Any]) -> tuple[dict[str, str], dict[str, Any]]:
    """The program's name for each weight, and the weights that it must carry along since the step has no use for them."""
    names = {memory_of(value): name for name, value in recorded.items() if isinstance(value, Handle)}
    unused: dict[str, Any] = {}
    for tensor in weights.values():
        if memory_of(tensor) not in names:
            name = names[memory_of(tensor)] = f"u{len(unused)}"
            unused[name] = tensor.detach()
    return {name: names[memory_of(tensor)] for name, tensor in weights.items()}, unused


def _new_names(recorded: dict[str, Any], sources: dict[str, str], others: dict[str, Any]) -> dict[str, str]:
    """A tensor takes its first name in the weights file, or else its variable's."""
    by_identity = {id(value): name for name, value in recorded.items()}
    wishes = {name: by_identity[id(value)] for name, value in others.items() if name not in sources}
    new_names: dict[str, str] = {}
    for new, old in (sources | wishes).items():
        if len(new) <= MAX_NAME_LENGTH and not _RESERVED_NAME.fullmatch(new):
            new_names.setdefault(old, new)
    return new_names


def _renamed(program: dict[str, Any], names: dict[str, str]) -> dict[str, Any]:
    def rename(fields: dict[str, Any]) -> dict[str, Any]:
        if isinstance(fields.get("ref"), str):
            return {"ref": names.get(fields["ref"], fields["ref"])}
        return fields

    copy: dict[str, Any] = json.loads(json.dumps(program), object_hook=rename)
    lists = [copy[role] for role in ("inputs", "parameters", "state", "outputs")]
    lists += [group["params"] for optimizer in copy["optimizers"].values() for group in optimizer["groups"]]
    for listed in lists:
        listed[:] = [names.get(name, name) for name in listed]
    return copy


def _written(recording: Recording) -> list[str]:
    order = tensor_names(recording.program)
    return [*(order[index] for index in recording.writes), *recording.program["parameters"]]


def _check_apart(values: dict[str, Any], written: set[str]) -> None:
    """A job gives each tensor its own memory and no history, which must change nothing."""
    first_names: dict[Any, str] = {}
    for name, value in values.items():
        if isinstance(value, Handle):
            other = first_names.setdefault(storage_of(value), name)
            if other != name and written & {name, other}:
                raise ValueError(
                    f"This step cannot become a job: it changes {other} or {name}, which share their memory. "
                    "Take the view inside the step, or clone one of them."
                )
            if meta_of(value).requires_grad and not meta_of(value).form.is_leaf:
                raise ValueError(
                    f"This step cannot become a job: {name} was computed outside it, and requires a gradient. "
                    "Compute it inside the step, or detach it."
                )
        elif value is generators.default_generator._kept:
            raise ValueError("This step cannot become a job: leave out generator=torch.default_generator.")


def _lasting(values: dict[str, Any], program: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """The tensors, gradients and generators, by their names in a bundle."""
    renewed = cleared_first(program)
    for name, value in values.items():
        if not isinstance(value, Handle):
            yield bundles.GENERATOR + name, query("generator_state", value)
            continue
        yield name, value
        tensor: Any = value
        if tensor.requires_grad and name not in renewed and tensor.grad is not None:
            yield bundles.GRADIENT + name, tensor.grad
    yield bundles.RANDOM + "cpu", generators.default_generator.get_state()
    if (device := query("machine")["device"]) != "cpu":
        yield bundles.RANDOM + device, generators.accelerator_generator.get_state()


def _safetensors(tensors: dict[str, Any]) -> bytes:
    for name, tensor in tensors.items():
        if not meta_of(tensor).dense or tensor.dtype.name not in CODES:
            raise ValueError(
                f"This step cannot become a job: safetensors cannot hold {name}, a {tensor.type()}"
            )
    transfer.prefetch(tensors.values())
    return bundles.write_bundle(
        {name: Packed(t.dtype.name, list(t.shape), reading.read_bytes(t)) for name, t in tensors.items()}
    )
