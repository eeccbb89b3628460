"""What `torchyard check` tries, how it judges each outcome, and what it advises when one fails."""

import math
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from torchyard.check.rig import Failed, Outcome
from torchyard.engine import host
from torchyard.engine.allowance import NO_LIMITS, Allowance

MODELS = ("MLP", "CNN", "LSTM", "transformer")

Reference = dict[str, list[float]]

_TOLERANCE = 2e-3
_GRADIENT_TOLERANCE = 2e-2
_HALF_TOLERANCE = 3e-2
_LIMIT_MIB = 256

_REPORT = "Report this output to Torchyard's maintainers."


@dataclass(frozen=True)
class Trial:
    name: str
    arguments: tuple[str, ...]
    """For `script.py`."""
    judge: Callable[[Outcome, Reference], str]
    """Says what passed, or raises `Failed`."""
    advice: str
    allowance: Allowance = NO_LIMITS


def trials(device: str) -> Iterator[Trial]:
    # Most scripts never name a device, and their tensors take other paths on a GPU than those that do.
    labels = ("cpu", "cuda") if device == "cuda" else ("cpu",)
    label = labels[-1]
    mend = "Reinstall PyTorch, and try TORCHYARD_CONFINE=0 to see whether confinement is in the way."
    if device == "cuda":
        mend = f"Update NVIDIA's driver. {mend} Until then, serve with --device cpu."
    for model in MODELS:
        yield Trial(model, ("train", model, *labels), partial(_judge_training, model), mend)
    yield Trial("compiled kernels", ("kernels", label), _judge_kernels, mend)
    yield Trial(
        "mixed precision",
        ("mixed_precision", label),
        _judge_mixed_precision,
        f"Have scripts do without autocast. {mend}",
    )
    yield Trial(
        "a bad label",
        ("bad_label", label),
        partial(_judge_survival, "IndexError: ", "17"),
        f"A student's mistake may end their run and lose its variables. {_REPORT}",
    )
    if device == "cuda" or (device == "cpu" and sys.platform == "linux"):  # elsewhere memory has no limit
        limit = _LIMIT_MIB * 2**20
        too_much = 2 * _LIMIT_MIB + 16 * (
            host.cores() + 1
        )  # the host's limit leaves room for threads' stacks
        yield Trial(
            "out of memory",
            ("out_of_memory", label, str(too_much)),
            partial(_judge_survival, "OutOfMemoryError: ", f"the limit of {_LIMIT_MIB} MiB"),
            f"One run could take the memory of all, so serve only people you trust. {_REPORT}",
            Allowance(device_bytes=limit) if device == "cuda" else Allowance(memory_bytes=limit),
        )


def _compare(what: str, found: list[float], expected: list[float], tolerance: float = _TOLERANCE) -> None:
    if len(found) != len(expected):
        raise Failed(f"{what} gave {len(found)} numbers, and not {len(expected)}.")
    for ours, native in zip(found, expected, strict=True):
        if not math.isclose(ours, native, rel_tol=tolerance):
            raise Failed(f"{what} gave {ours:.6g}, where PyTorch on the CPU gives {native:.6g}.")


def _judge_training(model: str, outcome: Outcome, reference: Reference) -> str:
    result: dict[str, Any] = outcome.result
    for what, losses in result["losses"].items():
        _compare(what.capitalize(), losses, reference[model])
        sizes = result["gradients"][what]
        _compare(f"The gradients of {what}", sizes, reference[f"{model} gradients"], _GRADIENT_TOLERANCE)
    replay = ""
    if "prepared steps on cuda" in result["losses"]:
        replay = " as a CUDA graph" if result["graph"] else f" (no CUDA graph: {result['reason']})"
    return (
        f"the CPU's numbers; {result['plain']:,.0f} steps/s plain, {result['prepared']:,.0f} prepared{replay}"
    )


def _judge_kernels(outcome: Outcome, reference: Reference) -> str:
    _compare("A kernel", outcome.result, reference["kernels"])
    return "the CPU's numbers"


def _judge_mixed_precision(outcome: Outcome, reference: Reference) -> str:
    if (dtype := outcome.result["dtype"].removeprefix("torch.")) not in ("float16", "bfloat16"):
        raise Failed(f"Autocast computed in {dtype}.")
    _compare(f"Training in {dtype}", outcome.result["losses"], reference["MLP"], _HALF_TOLERANCE)
    return f"{dtype} trains as float32 does"


def _judge_survival(kind: str, words: str, outcome: Outcome, reference: Reference) -> str:
    error = outcome.result["error"].partition("\n")[0]
    if not (error.startswith(kind) and words in error):
        raise Failed(f"It raised {error or 'nothing.'}")
    _compare("Training around the error", outcome.result["losses"], reference["MLP"])
    return f"{kind.rstrip(': ')}, and the run goes on"
