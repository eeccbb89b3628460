"""Each kind of summary, as a `Summary.Value` message. The numbers are those of TensorBoard's fields."""

import io
import itertools
import math
import wave
from collections.abc import Sequence
from typing import Any

import torch
from torch.utils.tensorboard._records import double, doubles, integer, nested, single, singles, text

from torchyard_client.core.creation import tensor
from torchyard_client.core.reading import read_bytes
from torchyard_client.core.tensor import Tensor
from torchyard_client.files.png import encode_png

_FLOAT, _DOUBLE, _STRING = 1, 2, 7
_GRID_COLUMNS = 8


def _as_tensor(values: Any) -> Any:
    if isinstance(values, Tensor):
        return values.detach().cpu()
    return tensor(values)


def _plugin(name: str, *content: bytes) -> bytes:
    return nested(9, nested(1, text(1, name), nested(2, *content)))


def _tensor(kind: int, shape: Sequence[int], values: bytes) -> bytes:
    dimensions = nested(2, *(nested(2, integer(1, size)) for size in shape)) if shape else b""
    return nested(8, integer(1, kind), dimensions, values)


def scalar(tag: str, value: float, new_style: bool, double_precision: bool) -> bytes:
    if not new_style:
        return text(1, tag) + single(2, value)
    kind, values = (_DOUBLE, doubles(6, [value])) if double_precision else (_FLOAT, singles(5, [value]))
    return text(1, tag) + _tensor(kind, (), values) + _plugin("scalars")


def prose(tag: str, content: str) -> bytes:
    return text(1, f"{tag}/text_summary") + _tensor(_STRING, [1], text(8, content)) + _plugin("text")


def _default_edges() -> list[float]:
    edges = [1e-12]
    while edges[-1] * 1.1 < 1e20:
        edges.append(edges[-1] * 1.1)
    return [*(-edge for edge in reversed(edges)), 0, *edges]


def _edges(bins: Any, values: Any, low: float, high: float) -> list[float]:
    if isinstance(bins, str):
        if bins == "tensorflow":
            return _default_edges()
        import numpy as np  # the other names are NumPy's estimators

        return list(map(float, np.histogram_bin_edges(values.numpy(), bins)))
    if not isinstance(bins, int):
        return list(map(float, bins))
    low, high = (low - 0.5, high + 0.5) if low == high else (low, high)
    return [low + (high - low) / bins * index for index in range(bins)] + [high]


def histogram(tag: str, values: Any, bins: Any, max_bins: int | None) -> bytes:
    """The counting is done on the engine, so only the counts travel."""
    values = _as_tensor(values).flatten().double()
    if not values.numel():
        raise ValueError("The input has no element.")
    low, high, total, squares = torch.stack([*values.aminmax(), values.sum(), values.dot(values)]).tolist()
    edges = _edges(bins, values, low, high)
    places = torch.bucketize(values, tensor(edges, dtype=values.dtype, device="cpu"), right=True)
    places -= (values == edges[-1]).long()  # the last bin holds its upper edge too
    counts = torch.bincount(places, minlength=len(edges) + 1).tolist()[1:-1]
    if max_bins is not None and len(counts) > max_bins:
        group = len(counts) // max_bins
        counts = [sum(counts[start : start + group]) for start in range(0, len(counts), group)]
        edges = [*edges[:-1:group], edges[-1]]
    used = [index for index, count in enumerate(counts) if count]
    if not used:
        raise ValueError(f"The histogram {tag!r} is empty: its values are all NaN, infinite or out of range.")
    # TensorBoard keeps upper edges only, so an empty bin goes first to mark where the rest begin.
    limits, counts = edges[used[0] : used[-1] + 2], [0, *counts[used[0] : used[-1] + 1]]
    return raw_histogram(tag, (low, high, values.numel(), total, squares), limits, counts)


def raw_histogram(
    tag: str, figures: Sequence[float], limits: Sequence[float], counts: Sequence[float]
) -> bytes:
    """`figures` are the minimum, maximum, count, sum and sum of squares."""
    fields = (double(field, float(figure)) for field, figure in enumerate(figures, 1))
    return text(1, tag) + nested(5, *fields, doubles(6, limits), doubles(7, counts))


def _as_one_picture(images: Any, dataformats: str) -> Any:
    """Rows, columns and 3 or 4 channels. Several images go side by side in a grid."""
    order = dataformats.upper()
    if sorted(order) not in (["H", "W"], ["C", "H", "W"], ["C", "H", "N", "W"]) or images.dim() != len(order):
        raise AssertionError(
            f"size of input tensor and input format are different. tensor shape: {tuple(images.shape)}, "
            f"input_format: {dataformats}"
        )
    for letter in "CN":
        if letter not in order:
            images, order = images.unsqueeze(0), letter + order
    images = images.permute([order.index(letter) for letter in "NHWC"])
    count, height, width, channels = images.shape
    if channels not in (1, 3, 4) or not images.numel():
        raise AssertionError(
            f"An image has 1, 3 or 4 channels and some pixels, not {height}x{width}x{channels}"
        )
    columns = min(count, _GRID_COLUMNS)
    rows = math.ceil(count / columns)
    padded = torch.cat([images, images.new_zeros(rows * columns - count, height, width, channels)])
    grid = padded.reshape(rows, columns, height, width, channels).transpose(1, 2)
    return grid.reshape(rows * height, columns * width, channels).expand(-1, -1, max(channels, 3))


def image(tag: str, images: Any, dataformats: str) -> bytes:
    pixels = _as_one_picture(_as_tensor(images), dataformats)
    if pixels.dtype is not torch.uint8:
        pixels = (pixels.float() * 255).clamp(0, 255).byte()
    height, width, channels = pixels.shape
    png = encode_png(read_bytes(pixels.contiguous()), width, height, channels)
    return text(1, tag) + nested(
        4, integer(1, height), integer(2, width), integer(3, channels), nested(4, png)
    )


def audio(tag: str, sound: Any, sample_rate: int) -> bytes:
    samples = _as_tensor(sound).squeeze()
    if samples.dim() != 1:
        raise AssertionError("input tensor should be 1 dimensional.")
    file = io.BytesIO()
    with wave.open(file, "wb") as writer:
        writer.setparams((1, 2, sample_rate, len(samples), "NONE", ""))
        writer.writeframes(read_bytes((samples.clamp(-1, 1) * 32767).short()))
    fields = single(1, sample_rate), integer(2, 1), integer(3, len(samples))
    return text(1, tag) + nested(6, *fields, nested(4, file.getvalue()), text(5, "audio/wav"))


def pr_curve(tag: str, labels: Any, predictions: Any, thresholds: int, weights: Any) -> bytes:
    thresholds = min(thresholds, 127)
    truth = _as_tensor(labels).flatten().double()
    levels = (_as_tensor(predictions).flatten() * (thresholds - 1)).floor().long()
    weight = (1.0 if weights is None else _as_tensor(weights).flatten()) * (
        (levels >= 0) & (levels < thresholds)
    )
    true, false = (
        torch.bincount(levels.clamp(0, thresholds - 1), part * weight, thresholds).flip(0).cumsum(0).flip(0)
        for part in (truth, 1 - truth)
    )
    precision, recall = true / (true + false).clamp(min=1e-7), true / true[0].clamp(min=1e-7)
    table = torch.stack([true, false, false[0] - false, true[0] - true, precision, recall])
    values = _tensor(_FLOAT, table.shape, singles(5, table.flatten().tolist()))
    return text(1, tag) + values + _plugin("pr_curves", integer(2, thresholds))


def _hparam_value(value: Any) -> bytes:
    if isinstance(value, str):
        return text(3, value)
    if not isinstance(value, int | float | Tensor):
        raise ValueError("value should be one of int, float, str, bool, or torch.Tensor")
    return double(2, float(value.item() if isinstance(value, Tensor) else value))


def hparams(settings: dict[str, Any], metrics: dict[str, Any], domains: dict[str, list[Any]]) -> list[bytes]:
    """The experiment, and the start and end of one session of it."""
    given = {name: value for name, value in settings.items() if value is not None}
    values = [nested(1, text(1, name), nested(2, _hparam_value(value))) for name, value in given.items()]
    described = []
    for name, value in given.items():
        choices = (nested(1, _hparam_value(choice)) for choice in domains.get(name, ()))
        domain = nested(5, *choices) if name in domains else b""
        described.append(nested(4, text(1, name), integer(4, 1 if isinstance(value, str) else 3), domain))
    measured = (nested(5, nested(1, text(2, name))) for name in metrics)
    parts = {
        "experiment": nested(2, *itertools.chain(described, measured)),
        "session_start_info": nested(3, *values),
        "session_end_info": nested(4, integer(1, 1)),
    }
    return [text(1, f"_hparams_/{name}") + _plugin("hparams", part) for name, part in parts.items()]
