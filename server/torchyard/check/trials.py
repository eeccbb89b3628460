"""What `torchyard check` tries, how it judges each outcome, and what it advises when one fails."""

import math
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from torchyard.check.rig import Failed
from torchyard.engine.system import host
from torchyard.engine.system.limits import NO_LIMITS, EngineLimits

MODELS = ("MLP", "CNN", "LSTM", "transformer")

Reference = dict[str, list[float]]
Results = dict[str, Any]
"""What `script.py` found under each label."""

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
    judge: Callable[[Results, Reference], str]
    """Says what passed, or raises `Failed`."""
    advice: str
    limits: EngineLimits = NO_LIMITS


def trials(device: str) -> Iterator[Trial]:
    # Most scripts never name a device, and their tensors take other paths on a GPU than those that do.
    labels = "cpu,cuda" if device == "cuda" else "cpu"
    mend = "Reinstall PyTorch, and try TORCHYARD_CONFINE=0 to see whether confinement is in the way."
    if device == "cuda":
        mend = f"Update NVIDIA's driver. {mend} Until then, serve with --device cpu."
    for model in MODELS:
        yield Trial(model, ("train", labels, model), partial(_judge_training, model), mend)
    yield Trial("compiled kernels", ("kernels", labels), _judge_kernels, mend)
    yield Trial(
        "mixed precision",
        ("mixed_precision", labels),
        _judge_mixed_precision,
        f"Have scripts do without autocast. {mend}",
    )
    yield Trial(
        "a bad label",
        ("bad_label", labels),
        _judge_bad_label,
        f"A student's mistake may end their run and lose its variables. {_REPORT}",
    )
    if device == "cuda" or (device == "cpu" and sys.platform == "linux"):  # elsewhere memory has no limit
        limit = _LIMIT_MIB * 2**20
        # The host's limit leaves room for threads' stacks.
        too_much = 2 * _LIMIT_MIB + 16 * (host.cores() + 1)
        yield Trial(
            "out of memory",
            ("out_of_memory", labels, str(too_much)),
            _judge_out_of_memory,
            f"One run could take the memory of all, so serve only people you trust. {_REPORT}",
            EngineLimits(device_bytes=limit) if device == "cuda" else EngineLimits(memory_bytes=limit),
        )


def _compare(what: str, found: list[float], expected: list[float], tolerance: float = _TOLERANCE) -> None:
    if len(found) != len(expected):
        raise Failed(f"{what} gave {len(found)} numbers, and not {len(expected)}.")
    for ours, native in zip(found, expected, strict=True):
        if not math.isclose(ours, native, rel_tol=tolerance):
            raise Failed(f"{what} gave {ours:.6g}, where PyTorch on the CPU gives {native:.6g}.")


def _judge_training(model: str, results: Results, reference: Reference) -> str:
    for label, result in results.items():
        for style, losses in result["losses"].items():
            what, sizes = f"{style} steps on {label}", result["gradients"][style]
            _compare(what.capitalize(), losses, reference[model])
            _compare(f"The gradients of {what}", sizes, reference[f"{model} gradients"], _GRADIENT_TOLERANCE)
    usual, replay = results["cpu"], ""
    if "cuda" in results:
        reasons = [result["reason"] for result in results.values() if not result["graph"]]
        replay = f" (no CUDA graph: {reasons[0]})" if reasons else " as a CUDA graph"
    return (
        f"the CPU's numbers; {usual['plain']:,.0f} steps/s plain, {usual['prepared']:,.0f} prepared{replay}"
    )


def _judge_kernels(results: Results, reference: Reference) -> str:
    for label, sums in results.items():
        _compare(f"A kernel on {label}", sums, reference["kernels"])
    return "the CPU's numbers"


def _judge_mixed_precision(results: Results, reference: Reference) -> str:
    tried = []
    for label, result in results.items():
        if (dtype := result["dtype"].removeprefix("torch.")) not in ("float16", "bfloat16"):
            raise Failed(f"Autocast on {label} computed in {dtype}.")
        tried.append(f"{dtype} on {label}")
        _compare(f"Training in {tried[-1]}", result["losses"], reference["MLP"], _HALF_TOLERANCE)
    return f"float32's losses in {' and '.join(tried)}"


def _judge_bad_label(results: Results, reference: Reference) -> str:
    for label, result in results.items():
        for style, attempt in result.items():
            what = f"a {style} step on {label}"
            _expect_survival(what, attempt, "IndexError", "Target 17 ", reference)
            if not attempt["blames_the_loss"]:
                raise Failed(f"The error of {what} does not name the line of the loss.")
    return "IndexError with the value and the line; no weight changes, and the run goes on"


def _judge_out_of_memory(results: Results, reference: Reference) -> str:
    for label, attempt in results.items():
        words = f"the limit of {_LIMIT_MIB} MiB"
        _expect_survival(f"too large a tensor on {label}", attempt, "OutOfMemoryError", words, reference)
    return "OutOfMemoryError with the limit's name, and the run goes on"


def _expect_survival(what: str, attempt: dict[str, Any], kind: str, words: str, reference: Reference) -> None:
    error = attempt["error"].partition("\n")[0]
    if not (error.startswith(f"{kind}: ") and words in error):
        raise Failed(f"{what.capitalize()} raised {error or 'nothing.'}")
    _compare(f"Training around the error of {what}", attempt["losses"], reference["MLP"])
