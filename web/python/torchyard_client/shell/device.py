"""`nvidia-smi`, about the device that computes this run's tensors."""

import re

from torchyard_client.core.dispatch import query
from torchyard_client.core.machine import backend, facts
from torchyard_client.shell.call import Call, Failure, Unsupported

_UNKNOWN = (
    "driver_version", "uuid", "pci.bus_id", "pstate", "utilization.gpu", "utilization.memory", "temperature.gpu",
    "power.draw", "power.limit",
)  # fmt: skip


def nvidia_smi(call: Call) -> None:
    if facts()["device"] != "cuda":
        # Lessons look for "not found" or for "failed".
        raise Failure(
            f"command not found. It has failed since there is no NVIDIA GPU: this is {backend()}.", 127
        )
    options, operands = call.parse("L|list-gpus query-gpu= format=")
    if operands:
        raise Unsupported(f"`nvidia-smi {operands[0]}`")
    gpu = facts()["gpu"]
    free, total = (amount // 2**20 for amount in query("cuda_memory_info"))
    values = dict.fromkeys(_UNKNOWN, "[N/A]") | {
        "index": "0",
        "count": "1",
        "name": gpu["name"],
        "gpu_name": gpu["name"],
        "compute_cap": f"{gpu['major']}.{gpu['minor']}",
        "memory.total": f"{total} MiB",
        "memory.used": f"{total - free} MiB",
        "memory.free": f"{free} MiB",
    }
    if "query-gpu" in options:
        _answer(call, values, options["query-gpu"][-1], options.get("format", [""])[-1])
    elif "L" in options:
        call.print(f"GPU 0: {gpu['name']}")
    else:
        _table(call, ["GPU", "Name", "Compute Cap.", "Memory-Usage"],
               ["0", gpu["name"], values["compute_cap"], f"{total - free}MiB / {total}MiB"])  # fmt: skip


def _answer(call: Call, values: dict[str, str], asked: str, form: str) -> None:
    fields, manners = (re.split(r"\s*,\s*", text.strip()) for text in (asked, form))
    if "csv" not in manners or not set(manners) <= {"csv", "noheader", "nounits"}:
        raise Failure("--query-gpu needs --format=csv, to which noheader and nounits may be added", 2)
    for field in fields:
        if field not in values:
            raise Unsupported(f"the field {field}", f"These are: {', '.join(values)}")
    if "noheader" not in manners:
        call.print(
            ", ".join(each.removeprefix("gpu_") + " [MiB]" * each.startswith("memory.") for each in fields)
        )
    call.print(", ".join(values[each].removesuffix(" MiB" * ("nounits" in manners)) for each in fields))


def _table(call: Call, headings: list[str], cells: list[str]) -> None:
    widths = [max(len(heading), len(cell)) for heading, cell in zip(headings, cells, strict=True)]
    rule = "+" + "+".join("-" * (width + 2) for width in widths) + "+"
    call.print(f"{backend()}\n{rule}")
    for row in (headings, cells):
        call.print(f"| {' | '.join(map(str.ljust, row, widths))} |\n{rule}")
