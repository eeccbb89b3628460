"""Puts a finding into a learner's words."""

from collections.abc import Sequence

from torchyard.wire.findings import Finding, Range, Report

_NAMES = {
    "truediv": "div", "rdiv": "div", "true_divide": "div", "divide": "div", "cross_entropy_loss": "cross_entropy",
    "nll_loss_nd": "nll_loss", "getitem": "indexing", "setitem": "an assignment", "vector_norm": "norm",
    "autograd_grad": "autograd.grad", "attach_function": "a custom Function", "set_data": "an assignment to .data",
    "write_storage": "an assignment", "run_program": "the prepared step",
}  # fmt: skip
_OPERATORS = {"add", "sub", "mul", "truediv", "pow", "matmul", "mod", "floordiv"}
_OPTIMIZERS = {
    "sgd": "SGD",
    "rmsprop": "RMSprop",
    "adamw": "AdamW",
    "nadam": "NAdam",
    "radam": "RAdam",
    "asgd": "ASGD",
}
_NEEDS_POSITIVE = {"log", "log2", "log10", "log1p", "sqrt", "rsqrt"}
_GROWS = {"exp", "exp2", "expm1"}
_HAS_LIMITS = {
    "acos",
    "asin",
    "atanh",
    "acosh",
    "arccos",
    "arcsin",
    "arctanh",
    "logit",
    "erfinv",
    "xlogy",
    "kl_div",
}
_SPREADS = {"std", "var", "std_mean", "var_mean"}
_GREATEST = {"float16": 65504.0, "bfloat16": 3.39e38, "float32": 3.4e38, "float64": 1.79e308}
_DIVERGED = 100
"""Weights of this size have come from too high a rate."""


def _name(operation: str) -> str:
    name = operation.rpartition(".")[2]
    if name.startswith("__"):
        name = name.strip("_")
        name = name[1:] if name[0] in "ir" and name[1:] in _OPERATORS else name
    return _NAMES.get(name, name)


def _number(value: float | None) -> str:
    return f"{(value or 0.0) + 0.0:.3g}"


def _span(values: Range) -> str:
    if not values.size:
        return "an empty tensor"
    odd = " and ".join(["NaN"] * bool(values.nans) + ["infinities"] * bool(values.infinities))
    if values.low is None:
        return f"only {odd}"
    low, high = _number(values.low), _number(values.high)
    finite = f"values from {low} to {high}" if low != high else low if values.size == 1 else f"only {low}"
    return f"{finite} with {odd}" if odd else finite


def _spans(inputs: Sequence[Range]) -> str:
    *others, last = map(_span, inputs[:3])
    return f"{', '.join(others)}, and {last}" if others else last


def _count(values: Range | None) -> str:
    if values is None:
        return "values that are not finite"
    counts = ((values.nans, "NaN"), (values.infinities, "infinite"))
    odd = " and ".join(f"{count:,} {what}" for count, what in counts if count)
    return (
        f"{odd} of {values.size:,} values"
        if values.size > 1
        else odd.removeprefix("1 ").replace("ite", "ity")
    )


def _divisor(finding: Finding) -> Range | None:
    name, inputs = _name(finding.place.operation).removesuffix("_"), finding.inputs
    if name == "reciprocal" or (name == "div" and "__r" in finding.place.operation):
        return inputs[0] if inputs else None
    return inputs[1] if name in ("div", "mod", "remainder", "fmod") and len(inputs) > 1 else None


def _got(finding: Finding) -> str:
    """What the operation was given, with the stress on the end of the range that matters."""
    name, inputs = _name(finding.place.operation).removesuffix("_"), finding.inputs
    if not finding.is_exact:
        return "is the likely cause, though its inputs have been overwritten since"
    if not inputs:
        return "made it"
    first, divisor = inputs[0], _divisor(finding)
    if divisor is not None and divisor.zeros:
        others = [each for each in inputs if each is not divisor]
        return f"got a divisor of 0{f', for {_spans(others)}' if others else ''}"
    if first.low is not None and name in _NEEDS_POSITIVE:
        return f"got values down to {_number(first.low)}"
    if first.low is not None and name in _GROWS:
        return f"got values up to {_number(first.high)}"
    if first.low is not None and name == "pow" and first.low <= 0 and not _overflows(finding):
        exponent = f", for the power {_span(inputs[1])}" if len(inputs) > 1 else ""
        return f"got values down to {_number(first.low)}{exponent}"
    if first.size == 1 and name in _SPREADS:
        return "got a single value, which has no spread"
    return f"got {_spans(inputs)}"


def _overflows(finding: Finding) -> bool:
    name, divisor = _name(finding.place.operation).removesuffix("_"), _divisor(finding)
    if name in _NEEDS_POSITIVE | _HAS_LIMITS or finding.is_masked or (divisor is not None and divisor.zeros):
        return False
    size = max((abs(end or 0) for each in finding.inputs for end in each[:2]), default=0)
    is_infinite = finding.made is not None and finding.made.infinities > 0
    if name == "pow" and finding.inputs and finding.inputs[0].zeros and size < 100:
        return False
    return is_infinite or size > _GREATEST.get(finding.dtype, 3.4e38) ** 0.5


def _overflow(finding: Finding) -> str:
    if not _overflows(finding):
        return ""
    text = f" That overflowed {finding.dtype}, which ends at {_GREATEST.get(finding.dtype, 3.4e38):.5g}."
    if finding.largest_weight > _DIVERGED:
        size = _number(finding.largest_weight)
        return (
            f"{text} The weights have grown to {size}, so training has diverged: try a lower learning rate."
        )
    return f"{text} Try bfloat16 or float32, or smaller values." if finding.dtype == "float16" else text


def _update(finding: Finding, name: str, at: str) -> str:
    is_optimizer = finding.place.operation.startswith("optim.")
    writer = f"{_OPTIMIZERS.get(name, name.capitalize())}'s step" if is_optimizer else name
    text = (
        f"It began in an update of the weights: {writer} at {at} left a weight with {_count(finding.made)}."
    )
    if not is_optimizer:
        return text
    if finding.dtype == "float16":
        return (
            f"{text} float16 is too coarse for an optimizer: keep the weights in float32, and use autocast."
        )
    return f"{text} Check the learning rate and the optimizer's other settings."


def _cause(finding: Finding, at: str, source: str | None) -> str:
    name, made_at = _name(finding.place.operation), f", made at {source}," if source else ""
    match finding.kind:
        case "forward":
            return f"It began in the forward pass: {name} at {at} {_got(finding)}.{_overflow(finding)}"
        case "backward":
            kind = "NaN" if finding.made and finding.made.nans else "infinite"
            text = (
                f"It began in an earlier backward pass, whose loss was finite: {name} at {at} {_got(finding)}, "
                f"and its gradient was {kind}."
            )
            if finding.is_masked:
                return f"{text} Masking its result does not mask its gradient, so mask its input instead."
            return text + _overflow(finding)
        case "mask":
            text = f"It began in the forward pass: {name} at {at} {_got(finding)}."
            return (
                f"{text} A mask{made_at} has put infinities where it needs a number, such as in a whole row."
            )
        case "data":
            given = (
                f"{name} at {at} got {_spans(finding.inputs[:1])}"
                if finding.inputs
                else f"it is used at {at}"
            )
            return f"It began in the data: a tensor{made_at} has {_count(finding.made)}, and {given}."
        case "weights":
            return (
                f"It began in the weights: {name} at {at} got a weight{made_at} with {_count(finding.made)}."
            )
        case "update":
            return _update(finding, name, at)
        case "gradient":
            return (
                f"It began in an earlier backward pass, at {at}, whose loss was finite but whose gradients were "
                "not. Look at any hook or custom Function on its way."
            )
    return f"It was sent backward at {at}, but the calls that led to it could not be looked at again."


def explain(subject: str, report: Report, at: str, source: str | None) -> str:
    return f"{subject} is {report.value}. {_cause(report.finding, at, source)}"
