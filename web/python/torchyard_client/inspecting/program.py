"""A step's program as text that reads like Python."""

from collections.abc import Sequence
from typing import Any

from torchyard.wire.program import output_names
from torchyard_client.compiled.recording import Recording
from torchyard_client.core.handle import Handle
from torchyard_client.core.internals import meta_of
from torchyard_client.core.results import tensors_in
from torchyard_client.inspecting.names import Names, fresh
from torchyard_client.inspecting.report import Report, table
from torchyard_client.inspecting.spelling import Name, spell

MAX_LINES = 3000
MAX_CODE_LENGTH = 400_000


def report(title: str, recording: Recording, args: Sequence[Any], names: Names) -> Report:
    program = recording.program
    roles = {"inputs": "input", "parameters": "parameter", "state": "state"}
    outside = [(name, role) for field, role in roles.items() for name in program[field]]
    values = [*tensors_in(list(args)), *recording.state]
    taken = {name for name, _ in names.tensors.values()}
    called: dict[str, str] = {}
    legend = []
    for (name, role), value in zip(outside, values, strict=True):
        known = names.of(value)
        called[name] = known if known and known not in called.values() else fresh(role, taken)
        form = (
            f"{meta_of(value).dtype.name} {list(meta_of(value).shape)}"
            if isinstance(value, Handle)
            else "a generator"
        )
        legend.append(("#", role, called[name], form))
    for binding in recording.optimizers:
        called[binding.name] = names.of(binding.optimizer) or binding.name
        settings = "; ".join(map(_settings, binding.settings()))
        legend.append(
            ("#", "optimizer", called[binding.name], f"{type(binding.optimizer).__name__}({settings})")
        )

    lines = [
        *([table(legend)] if legend else []),
        f"def {title}({', '.join(called[name] for name in program['inputs'])}):",
    ]
    place, made = None, 0
    for operation in program["ops"][:MAX_LINES]:
        if operation["line"] != place:
            place = operation["line"]
            lines.append(f"    # {place}")
        for name in filter(None, output_names(operation)):
            made += 1
            called[name] = f"t{made}" if f"t{made}" not in taken else fresh(f"t{made}_", taken)
        lines.append(f"    {_statement(operation, called)}")
    if (count := len(program["ops"])) > MAX_LINES:
        lines.append(f"    # and {count - MAX_LINES:,} more operations")
    lines.append(f"    return {', '.join(called.get(name, '…') for name in program['outputs'])}".rstrip())
    return Report(title, {"kind": "program"}, "\n".join(lines))


def describe_tier(stats: dict[str, Any]) -> str:
    if stats["tier"] == "compiled":
        return "This step runs as compiled code."
    how = "is replayed flat" if stats["tier"] == "flat" else "runs its Python"
    return f"This step {how}: {stats['tier_reason']}."


def clipped(code: str) -> str:
    rest = code.count("\n", MAX_CODE_LENGTH)
    return f"{code[:MAX_CODE_LENGTH]}\n// and {rest:,} more lines, which prepared.code has" if rest else code


def _settings(group: dict[str, Any]) -> str:
    return ", ".join(f"{name}={value}" for name, value in group.items() if value or name == "lr")


def _statement(operation: dict[str, Any], called: dict[str, str]) -> str:
    name, args, kwargs = operation["op"], operation.get("args", []), operation.get("kwargs", {})
    if name == "step":
        return f"{called[args[0]]}.step()"
    if name == "grad":
        name = "property.grad"
    elif name == "backward":
        roots, gradients, *options = args
        kwargs = {
            key: value
            for key, value in zip(("retain_graph", "create_graph", "inputs"), options, strict=False)
            if value
        }
        if len(roots["tuple"]) == 1:
            name, args = "Tensor.backward", [*roots["tuple"], *filter(None, gradients["tuple"])]
        else:
            args = [roots, gradients]
    text = spell(name, args, kwargs, lambda tag, reference: Name(called[reference]))
    if results := output_names(operation):
        text = f"{', '.join(called[each] if each else '_' for each in results)} = {text}"
    modes = ["no_grad"] * (operation.get("grad") is False) + [f"autocast {operation.get('autocast')}"] * (
        "autocast" in operation
    )
    return f"{text}  # {', '.join(modes)}" if modes else text
