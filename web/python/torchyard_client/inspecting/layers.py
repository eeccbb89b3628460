"""A module's layers, with their shapes and the histograms of their weights and gradients."""

import contextlib
from collections.abc import Sequence
from typing import Any

import torch
from torch import nn

from torchyard_client.core.dispatch import query
from torchyard_client.core.internals import meta_of
from torchyard_client.core.results import tensors_in
from torchyard_client.inspecting.dry_run import dry_run
from torchyard_client.inspecting.report import Report, Summary, statistics, table

MAX_LAYERS = 500
MAX_PARAMETERS = 500

_BARS = " ▁▂▃▄▅▆▇█"


def report(title: str, model: Any, args: Sequence[Any] | None) -> Report:
    # One that only holds others is seen in their names.
    found = [
        (name or title, part)
        for name, part in model.named_modules()
        if any(part._parameters) or not any(part._modules)
    ]
    outputs = {} if args is None else _output_shapes(model, args, [part for _, part in found])
    owned = {part: _own_parameters(part) for _, part in found}
    tensors = [tensor for _, part in found[:MAX_LAYERS] for _, tensor in owned[part]][:MAX_PARAMETERS]
    summaries = iter(query("histograms", tensors)["each"])
    layers, rows = [], [("layer", "shape", "parameters", "values", "gradients")]
    for name, part in found[:MAX_LAYERS]:
        description = f"{type(part).__name__}({' '.join(part.extra_repr().split())})"
        output, count = outputs.get(part, ""), sum(tensor.numel() for _, tensor in owned[part])
        rows.append((f"{name}: {type(part).__name__}", output and f"→ {output}", "", "", ""))
        parameters = []
        for (own_name, tensor), (weights, gradients) in zip(owned[part], summaries, strict=False):
            shape = str(list(tensor.shape))
            pair = [
                _histogram(weights, ""),
                _histogram(gradients, "none" if tensor.requires_grad else "frozen"),
            ]
            parameters.append({"name": own_name, "shape": shape, "weights": pair[0], "gradients": pair[1]})
            rows.append((f"  {own_name}", shape, f"{tensor.numel():,}", _sketch(pair[0]), _sketch(pair[1])))
        layers.append(
            {
                "name": name,
                "description": description,
                "output": output,
                "count": count,
                "parameters": parameters,
            }
        )

    sizes = {
        tensor: tensor.numel() for each in owned.values() for _, tensor in each
    }  # a tied one counts once
    trainable = sum(size for tensor, size in sizes.items() if tensor.requires_grad)
    notes = [f"{sum(sizes.values()):,} parameters, {trainable:,} of them trainable."]
    if len(found) > MAX_LAYERS or sum(map(len, owned.values())) > MAX_PARAMETERS:
        notes.append(f"Only the first {MAX_LAYERS} layers and {MAX_PARAMETERS} tensors are shown.")
    return Report(title, {"kind": "layers", "layers": layers}, table(rows), notes)


def _own_parameters(part: Any) -> list[tuple[str, Any]]:
    return [pair for pair in part.named_parameters(recurse=False) if not nn.parameter.is_lazy(pair[1])]


def _output_shapes(model: Any, args: Sequence[Any], parts: list[Any]) -> dict[Any, str]:
    shapes: dict[Any, str] = {}

    def note(part: Any, inputs: Any, output: Any) -> None:
        shapes.setdefault(part, ", ".join(str(list(meta_of(tensor).shape)) for tensor in tensors_in(output)))

    with contextlib.ExitStack() as undo:
        for part in model.modules():
            undo.callback(setattr, part, "training", part.training)
            part.training = False  # so that batch norm takes a batch of one
        for part in parts:
            undo.callback(part.register_forward_hook(note).remove)
        with dry_run(model) as call, torch.no_grad():
            call(model, [each.clone() if isinstance(each, torch.Tensor) else each for each in args])
    return shapes


def _histogram(summary: Summary | None, absence: str) -> dict[str, Any]:
    facts = summary or {}
    caption = statistics(summary) if summary else absence
    return {
        "low": facts.get("low", 0),
        "high": facts.get("high", 0),
        "counts": facts.get("counts", []),
        "caption": caption,
    }


def _sketch(histogram: dict[str, Any]) -> str:
    counts = [sum(histogram["counts"][at : at + 4]) for at in range(0, len(histogram["counts"]), 4)]
    bars = "".join(_BARS[-(-8 * count // max(counts))] for count in counts)
    return f"{bars} {histogram['caption']}" if bars else histogram["caption"]
