"""What an open round has received. This lives in memory only."""

import time
from dataclasses import dataclass, field

from torchyard.federated.averaging import Average
from torchyard.federated.roster import Member
from torchyard.federated.store import Contribution, Ending, FinishedRound


@dataclass
class Round:
    number: int
    epochs: int
    deadline: float
    invited: list[Member]
    """Those who were present at its start."""
    weights: bytes
    average: Average
    updates: dict[Member, tuple[int, list[float]]] = field(default_factory=dict)
    """Each one's samples and losses."""
    ending: Ending | None = None
    """Once this is set the round takes no more, though it may not be stored yet."""

    @property
    def seconds_left(self) -> float:
        return max(0.0, self.deadline - time.monotonic())

    def awaits(self, member: Member) -> bool:
        is_due = member.state == "present" and member in self.invited and member not in self.updates
        return is_due and self.ending is None and self.seconds_left > 0

    def note_end(self) -> None:
        if self.ending is None and not any(map(self.awaits, self.invited)):
            is_cut_short = any(each.state == "present" and each not in self.updates for each in self.invited)
            self.ending = "deadline" if is_cut_short else "complete"

    def summary(self, ending: Ending) -> FinishedRound:
        reports = list(self.updates.values())
        longest = max((len(losses) for _, losses in reports), default=0)
        return FinishedRound(
            number=self.number,
            epochs=self.epochs,
            ending=ending,
            samples=sum(samples for samples, _ in reports),
            loss=_mean_at(-1, reports) if longest else None,
            losses=[_mean_at(index, reports) for index in range(longest)],
            updates=[
                Contribution(name=member.name, samples=samples, loss=losses[-1] if losses else None)
                for member, (samples, losses) in self.updates.items()
            ],
            missing=[member.name for member in self.invited if member not in self.updates],
        )


def _mean_at(index: int, reports: list[tuple[int, list[float]]]) -> float:
    """Weighted by samples, among those who sent that many losses."""
    pairs = [(samples, losses[index]) for samples, losses in reports if len(losses) > max(index, 0)]
    return sum(samples * loss for samples, loss in pairs) / sum(samples for samples, _ in pairs)
