"""Checks weights, and averages them by samples in float64.

Integers and booleans are averaged like the rest, then rounded to the nearest, and a tie to the even one.
An infinity in the first weights, as in an attention mask, must stay as it is in every update.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from torchyard.http.problems import Problem
from torchyard.wire.bundles import Bundle, Packed, read_bundle, write_bundle
from torchyard.wire.safe_format import SafetensorError

MAX_TENSORS = 2000
MAX_HEADER_BYTES = 2**19

_FLOATS = ("float64", "float32", "float16", "bfloat16")
_WHOLE = ("int64", "int32", "int16", "int8", "uint8", "bool")
_EXACT_BELOW = 2**40
"""So far inside float64's whole numbers that a round's roundings cannot move a mean by a half."""


def read_weights(content: bytes) -> Bundle:
    try:
        if MAX_HEADER_BYTES < int.from_bytes(content[:8], "little") < len(content):
            raise SafetensorError(f"its header is over the limit of {MAX_HEADER_BYTES} bytes")
        bundle = read_bundle(content)
    except SafetensorError as error:
        raise Problem(422, "invalid-weights", f"The weights are not a safetensors file: {error}.") from None
    if not 1 <= len(bundle) <= MAX_TENSORS:
        detail = f"The weights must be 1 to {MAX_TENSORS} tensors, not {len(bundle)}."
        raise Problem(422, "invalid-weights", detail)
    return bundle


def check_model(content: bytes) -> Bundle:
    """Refuses first weights that could not be averaged."""
    bundle = read_weights(content)
    for name, tensor in bundle.items():
        if not name.isprintable():
            raise Problem(422, "invalid-weights", f"{name!r} cannot be a tensor's name.")
        if tensor.dtype not in _FLOATS + _WHOLE:
            raise Problem(422, "invalid-weights", f"{name} is {tensor.dtype}, which cannot be averaged.")
        if np.isnan(_numbers(name, tensor)).any():
            raise Problem(422, "non-finite", f"{name} holds NaN.")
    return bundle


def difference(given: Bundle, expected: Bundle) -> str | None:
    """The first way in which their names, dtypes or shapes differ."""
    if missing := expected.keys() - given.keys():
        return f"{min(missing)} is missing"
    if extra := given.keys() - expected.keys():
        return f"the experiment's model has no {min(extra)}"
    for name, wanted in expected.items():
        if (tensor := given[name])[:2] != wanted[:2]:
            return f"{name} is {tensor.dtype} {tensor.shape}, but should be {wanted.dtype} {wanted.shape}"
    return None


class Average:
    """Keeps only a running sum, so a round's memory does not grow with its members."""

    def __init__(self, weights: bytes) -> None:
        self._model = read_weights(weights)
        self._sums: dict[str, NDArray[np.float64]] = {}
        self._samples = 0

    def add(self, content: bytes, samples: int) -> None:
        """Takes all of an update or none of it."""
        update = read_weights(content)
        if fault := difference(update, self._model):
            raise Problem(422, "misshapen-update", f"The update does not fit the model: {fault}.")
        sums = {}
        for name, tensor in update.items():
            numbers, start = _numbers(name, tensor), _numbers(name, self._model[name])
            is_finite = np.isfinite(start)
            if not np.isfinite(numbers[is_finite]).all():
                raise Problem(
                    422, "non-finite", f"{name} holds NaN or infinity. Is the learning rate too high?"
                )
            if (numbers[~is_finite] != start[~is_finite]).any():
                raise Problem(422, "non-finite", f"{name} has changed where the model's is infinite.")
            with np.errstate(over="ignore", invalid="ignore"):
                sums[name] = numbers * samples + self._sums.get(name, 0.0)
            if not np.isfinite(sums[name][is_finite]).all():
                raise Problem(422, "non-finite", f"{name} is so large that its weighted sum is infinite.")
        self._sums = sums
        self._samples += samples

    def result(self) -> bytes:
        return write_bundle(
            {
                name: Packed(dtype, shape, _encode(self._sums[name] / self._samples, dtype))
                for name, (dtype, shape, _) in self._model.items()
            }
        )


def _numbers(name: str, tensor: Packed) -> NDArray[np.float64]:
    stored: NDArray[Any]
    if tensor.dtype == "bfloat16":  # which NumPy lacks: the upper half of a float32
        stored = (np.frombuffer(tensor.data, np.uint16).astype(np.uint32) << 16).view(np.float32)
    elif tensor.dtype == "bool":
        stored = np.frombuffer(tensor.data, np.uint8) != 0
    else:
        stored = np.frombuffer(tensor.data, tensor.dtype)
    with np.errstate(invalid="ignore"):  # a signalling NaN
        numbers = stored.astype(np.float64)
    if tensor.dtype == "int64" and (np.abs(numbers) >= _EXACT_BELOW).any():
        raise Problem(422, "invalid-weights", f"{name} holds an integer too large to average: 2**40 or more.")
    return numbers


def _encode(mean: NDArray[np.float64], dtype: str) -> bytes:
    if dtype == "bfloat16":
        bits = mean.astype(np.float32).view(np.uint32)
        return ((bits + 0x7FFF + ((bits >> 16) & 1)) >> 16).astype(np.uint16).tobytes()
    return (mean if dtype in _FLOATS else np.rint(mean)).astype(dtype).tobytes()
