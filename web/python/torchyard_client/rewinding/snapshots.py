"""A history's snapshots: taking one, putting it back, and thinning them evenly."""

from dataclasses import dataclass, field

from torchyard_client.core.dispatch import query
from torchyard_client.rewinding import copies
from torchyard_client.rewinding.restart import Place
from torchyard_client.rewinding.settings import Settings, Steering
from torchyard_client.rewinding.state import Log, State
from torchyard_client.rewinding.things import Things
from torchyard_client.stage.charts import ScalarLog
from torchyard_client.stage.pending import pending
from torchyard_client.stage.screen import screen

EVERY, EVERY_IF_LARGE = 10, 200
LARGE_BYTES = 2**20
"""Copying so much into fresh memory can take as long as several steps."""
MAX_ENGINE_BYTES = 2 * 2**30
SHARE_OF_ROOM = 4
"""Snapshots take up to one part in so many of the memory that the run has left when the history begins."""
MAX_PYTHON_BYTES = 64 * 2**20


@dataclass
class Snapshot:
    step: int
    states: list[State]
    kept: copies.Kept
    settings: Settings
    points: dict[tuple[str, str], int] = field(default_factory=dict)
    """How many each series had."""
    next_steps: tuple[ScalarLog, dict[str, int]] | None = None
    place: Place | None = None

    def mark_charts(self) -> None:
        self.next_steps = screen.scalar_log, dict(screen.scalar_log.next_steps)
        pending.add(None, lambda: setattr(self, "points", dict(screen.points)))

    def cuts(self) -> list[dict[str, object]]:
        return [{"source": source, "name": name, "count": n} for (source, name), n in self.points.items()]


class Snapshots:
    """The first of each `stride` steps is kept. When they are too many or too large, the stride doubles."""

    def __init__(self, things: Things, steering: Steering, every: int | None, keep: int) -> None:
        self.all: list[Snapshot] = []
        self.stride = every or EVERY
        self._may_choose = every is None
        self.budget = min(query("snapshot_room") // SHARE_OF_ROOM, MAX_ENGINE_BYTES)
        self._things, self._steering, self._every, self._keep = things, steering, self.stride, keep
        self._copier = copies.Copier()
        self._logs: dict[int, Log] = {}
        self._engine_bytes = self._python_bytes = 0  # at most; counted afresh at each thinning

    @property
    def due(self) -> int:
        return (self.all[-1].step // self.stride + 1) * self.stride

    def take(self, step: int, *, is_end: bool = False) -> Snapshot:
        state = State(self._logs)
        self._things.note_trained(state)
        self._things.note_rest(state)
        state.add_default_generators()
        state.close()
        self._logs = state.logs
        kept = self._copier.keep(state, is_end=is_end)
        snapshot = Snapshot(step, [state], kept, self._steering.note(self._things.optimizers))
        snapshot.mark_charts()
        return snapshot

    def take_plain_state_again(self, snapshot: Snapshot) -> None:
        """For when the script has only now heard of the steps before it."""
        trained = State({})
        self._things.note_trained(trained)
        late = State(self._logs, trained.seen)
        self._things.note_rest(late)
        late.close()
        self._logs = late.logs
        snapshot.states.append(late)
        snapshot.mark_charts()

    def add(self, step: int) -> Snapshot | None:
        """Take one, in place of any for that step. None if thinning has left no place for it."""
        if self.all and self.all[-1].step == step:
            self.all.pop()
        while len(self.all) > 1 and self._is_full():
            self._thin()
        if self.all and step < self.due:
            return None
        self.all.append(snapshot := self.take(step))
        if (
            self._may_choose and 2 * snapshot.kept.own_bytes >= LARGE_BYTES
        ):  # the gradients, and so the weights
            self.stride = self._every = EVERY_IF_LARGE
        self._may_choose = False
        self._engine_bytes += snapshot.kept.new_bytes
        self._python_bytes += snapshot.states[0].weight
        return snapshot

    def expect(self, step: int) -> None:
        """Thin now what would be thinned by then."""
        while step // self.stride >= self._keep:
            self._thin()

    def restore(self, snapshot: Snapshot) -> None:
        self._copier.check(snapshot.kept)
        self._copier.restore(snapshot.kept)
        for state in snapshot.states:
            state.restore()

    def restore_generators(self, snapshot: Snapshot) -> None:
        self._copier.restore_generators(snapshot.kept)
        snapshot.states[0].restore_generators()

    def cut(self, step: int) -> None:
        """Forget what came after. A short history can have a fine stride again."""
        self.all = [each for each in self.all if each.step <= step]
        self._count_bytes()
        self.stride = self._every
        self.expect(step)

    def drop_lost(self, *others: Snapshot) -> bool:
        """Forget those that the engine could not make. Says whether it has the `others`. Waits."""
        lost = copies.missing([each.kept for each in (*self.all, *others)])
        if any(lost):
            self._copier.forget()
            self.all = [each for each, gone in zip(self.all, lost, strict=False) if not gone] or self.all[:1]
        return not any(lost[len(lost) - len(others) :])

    def _is_full(self) -> bool:
        """Room is needed for the next one, and for the end while an earlier step is shown."""
        last = self.all[-1]
        return (
            len(self.all) >= self._keep
            or self._engine_bytes + 2 * last.kept.new_bytes > self.budget
            or self._python_bytes + 2 * last.states[0].weight > MAX_PYTHON_BYTES
        )

    def _thin(self) -> None:
        self.stride *= 2
        firsts = {each.step // self.stride: each for each in reversed(self.all)}
        self.all = [*reversed(firsts.values())]
        self._count_bytes()

    def _count_bytes(self) -> None:
        self._engine_bytes = copies.bytes_of([each.kept for each in self.all])
        self._python_bytes = sum(each.states[0].weight for each in self.all)
