"""What an inspection found, and the words for a tensor's summary. web/src/protocol/inspection.ts reads it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from torchyard_client.core.reading import nested

Summary = dict[str, Any]
"""As the engine's `summary` gives it."""

_LISTED_VALUES = 4
"""A tensor with more is shown by its mean and standard deviation."""


@dataclass
class Report:
    name: str
    view: dict[str, Any]
    text: str
    notes: list[str] = field(default_factory=list)

    def message(self, name: str | None, label: str) -> dict[str, Any]:
        shown = {"name": self.name if name is None else str(name), "label": str(label)}
        return {"type": "inspection", "view": self.view, "text": self.text, "notes": self.notes} | shown

    def __str__(self) -> str:
        return "\n".join([self.text, *self.notes])


@dataclass
class Reading:
    known: bool
    text: str
    detail: str


def unknown(text: str, why: str) -> Reading:
    return Reading(False, text, why)


def reading_of(summary: Summary) -> Reading:
    shape, head = summary["shape"], summary["head"]
    if head is None:
        return unknown("not shown", "Nested and meta tensors are not summarised.")
    count = math.prod(shape)
    if count == 0:
        return Reading(True, "[]", f"no elements, {summary['dtype']}")
    if count <= len(head):
        detail = _listed(head, shape, 7)
    else:
        detail = f"[{', '.join(_number(value, 4) for value in head)}, …], {statistics(summary)}"
        if "low" in summary:
            detail += f", from {summary['low']:.4g} to {summary['high']:.4g}"
    if count <= _LISTED_VALUES:
        text = _listed(head, shape, 5 if count == 1 else 3)
    elif summary["not_finite"]:
        text = f"{summary['not_finite']:,} nan or inf"
    else:
        text = f"{summary['mean']:.3g} ± {summary['std']:.3g}"
    return Reading(True, text, f"{detail}, {summary['dtype']}")


def statistics(summary: Summary) -> str:
    parts = [f"mean {summary['mean']:.3g}, std {summary['std']:.3g}"] if "mean" in summary else []
    if summary.get("not_finite"):
        parts.append(f"{summary['not_finite']:,} nan or inf")
    return ", ".join(parts) or "no values"


def table(rows: Sequence[Sequence[str]]) -> str:
    """Columns that line up. Those that are empty are left out."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = (
        "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True) if width) for row in rows
    )
    return "\n".join(line.rstrip() for line in lines)


def _listed(values: list[Any], shape: list[int], digits: int) -> str:
    return str(nested([_number(value, digits) for value in values], shape)).replace("'", "")


def _number(value: Any, digits: int) -> str:
    return f"{value:.{digits}g}" if isinstance(value, float) else str(value)
