"""Figures with their spread, verdicts, and the Markdown that shows them."""

import operator
import statistics
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

VERDICT_COLUMNS = ("measure", "reach", "measured", "verdict")

_COMPARISONS: dict[str, Callable[[float, float], bool]] = {
    "at least": operator.ge,
    "at most": operator.le,
    "under": operator.lt,
}


def number(value: float) -> str:
    """Three significant digits, and never an exponent."""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{float(f'{value:.3g}'):f}".rstrip("0").rstrip(".")


def spread(samples: Sequence[float], unit: str = "") -> str:
    """The median, then the lowest and the highest where they differ."""
    low, high = number(min(samples)), number(max(samples))
    return f"{number(statistics.median(samples))}{unit}" + (f" ({low} to {high})" if low != high else "")


def ratios(ours: Iterable[float], theirs: Iterable[float], scale: float = 1) -> list[float]:
    """Round by round, so that a slow spell on the machine weighs on both sides."""
    return [scale * a / b for a, b in zip(ours, theirs, strict=True)]


def cells_by_peer(samples: Mapping[str, Mapping[str, Sequence[float]]]) -> dict[str, dict[str, str]]:
    """From samples by workload and by peer, a table's rows: one for each peer."""
    peers = dict.fromkeys(peer for by_peer in samples.values() for peer in by_peer)
    return {peer: {name: spread(by_peer[peer]) for name, by_peer in samples.items()} for peer in peers}


@dataclass
class Report:
    """What one part has found. A `headline` row goes into the table at the top of the page."""

    headlines: list[Sequence[str]] = field(default_factory=list)
    _rows: list[Sequence[str]] = field(default_factory=list)
    _tables: list[str] = field(default_factory=list)
    _notes: list[str] = field(default_factory=list)

    def judge(
        self,
        measure: str,
        samples: Sequence[float],
        comparison: str,
        reach: float,
        unit: str,
        headline: bool = False,
    ) -> None:
        met = _COMPARISONS[comparison](statistics.median(samples), reach)
        self.row(measure, f"{comparison} {number(reach)}{unit}", spread(samples, unit), met, headline)

    def judge_each(
        self,
        measure: str,
        samples: Mapping[str, Sequence[float]],
        comparison: str,
        reach: float | Mapping[str, float],
        unit: str,
        headline: bool = False,
    ) -> None:
        """One row for several cases, such as the workloads, with one reach for all or one for each."""
        reaches = [reach[name] if isinstance(reach, Mapping) else reach for name in samples]
        medians = [statistics.median(each) for each in samples.values()]
        cases = zip(samples, medians, reaches, strict=True)
        missed = [name for name, median, goal in cases if not _COMPARISONS[comparison](median, goal)]
        wanted, measured = (
            ", ".join(f"{number(value)}{unit}" for value in values)
            for values in (reaches if len(set(reaches)) > 1 else reaches[:1], medians)
        )
        verdict = f"**missed:** {', '.join(missed)}" if missed else "met"
        row = (f"{measure}: {', '.join(samples)}", f"{comparison} {wanted}", measured, verdict)
        (self.headlines if headline else self._rows).append(row)

    def row(self, measure: str, reach: str, measured: str, met: bool | None, headline: bool = False) -> None:
        verdict = {True: "met", False: "**missed**", None: "not measured"}[met]
        (self.headlines if headline else self._rows).append((measure, reach, measured, verdict))

    def table(self, corner: str, rows: Mapping[str, Mapping[str, str]]) -> None:
        """Absolute figures: the cells of each row, by column."""
        columns = list(dict.fromkeys(column for cells in rows.values() for column in cells))
        body = [(name, *(cells.get(column, "") for column in columns)) for name, cells in rows.items()]
        self._tables.append(markdown_table((corner, *columns), body))

    def note(self, text: str) -> None:
        """A sentence or two about the method."""
        self._notes.append(f"- {text}")

    def markdown(self, headlines: bool = True) -> str:
        rows = [*self.headlines, *self._rows] if headlines else self._rows
        verdicts = [markdown_table(VERDICT_COLUMNS, rows)] if rows else []
        return "\n\n".join([*verdicts, *self._tables, "\n".join(self._notes)])


def markdown_table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (head, ["---"] * len(head), *rows))
