"""The run's latest calls, and the slice of them that led to a tensor.

An entry holds ids and no tensors, so the trail keeps nothing alive. A tensor that has been freed or overwritten is
computed again from those that have not.
"""

import bisect
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

import torch

from torchyard.engine.explaining.replay import Call, Case, RandomState, is_repeatable
from torchyard.engine.explaining.values import is_finite, is_weight
from torchyard.engine.ops import traits
from torchyard.engine.ops.registry import Operation
from torchyard.engine.ops.signature import Signature
from torchyard.engine.tensors.describe import is_dense, storage_key
from torchyard.wire.answers import Answer
from torchyard.wire.findings import REMEMBERED_CALLS, Place
from torchyard.wire.messages import Definition, Mode, unpack

MAX_BYTES = 8 * 2**20
"""Of the messages whose calls are remembered, apart from the last two. Calls hold the data that they upload."""
MAX_DRAWS = 512
MAX_CUTS = 8
MAX_CUT_BYTES = 2**18

Earlier = dict[int, torch.Tensor]
"""The values that weights had, by the `id` of each."""


@dataclass
class Asked:
    """Stands for a signature whose answer may be this call's alone."""

    operation: Operation
    definition: Definition
    answer: Answer | None = None


class Entry(NamedTuple):
    position: int
    number: int
    signature: Signature | Asked
    ids: list[int]
    numbers: list[Any]
    first: int

    @property
    def place(self) -> Place:
        return Place(self.signature.operation.name, self.position, self.number)

    def id_at(self, index: int) -> int:
        return self.ids[index] if index < len(self.ids) else self.first + index - len(self.ids)

    def argument(self, tag: str, index: int, values: dict[Hashable, Any]) -> Any:
        return values[self.ids[index]] if tag == "handle" else self.numbers[index]


class _Packed:
    """The entries of one message, as the bytes that it came in.

    As objects they would take ten times the memory, and be slow to free once they had left the processor's cache.
    """

    __slots__ = ("_first", "_message", "_positions", "_signatures")

    def __init__(self, first: int, message: bytes, entries: Sequence[Any]) -> None:
        self._first, self._message, self._signatures = first, message, [each[2] for each in entries]
        span = range(entries[0][0], entries[-1][0] + 1)
        self._positions = span if len(span) == len(entries) else [each[0] for each in entries]

    def __len__(self) -> int:
        return len(self._positions)

    def __iter__(self) -> Iterator[Any]:
        *_, commands = unpack(self._message)
        for position, signature in zip(self._positions, self._signatures, strict=True):
            _, number, ids, numbers, first, _ = commands[position - self._first]
            yield position, number, signature, ids, numbers, first


class Trail:
    def __init__(self) -> None:
        self.entries: deque[Any] = deque(maxlen=REMEMBERED_CALLS)
        """Of the present message. The executor appends an `Entry`'s fields before each call."""
        self.draws: deque[tuple[int, RandomState]] = deque(maxlen=MAX_DRAWS)
        """The generators before each call that may draw, by its position."""
        self.cuts: deque[tuple[int, torch.Tensor]] = deque(maxlen=MAX_CUTS)
        """What `detach` has cut from its history, such as a recurrent state, whose weights have moved on since."""
        self.can_pack = False
        """Whether each of the entries is one command of the present message."""
        self._first, self._message = 0, b""
        self._earlier: deque[tuple[_Packed | list[Any], int]] = deque()
        """Each message's entries, and its size."""
        self._calls = self._bytes = 0

    @property
    def last(self) -> Entry:
        return Entry(*self.entries[-1])

    def remembered(self) -> Iterator[Entry]:
        every = chain(*(entries for entries, _ in self._earlier), self.entries)
        return map(Entry._make, deque(every, maxlen=REMEMBERED_CALLS))

    def begin_message(self, position: int, message: bytes) -> None:
        self.end_message()  # a hook's messages interrupt another
        self._first, self._message, self.can_pack = position, message, True

    def end_message(self) -> None:
        entries, earlier, size = self.entries, self._earlier, len(self._message)
        if entries:
            earlier.append(
                (_Packed(self._first, self._message, entries) if self.can_pack else [*entries], size)
            )
            self._calls += len(entries)
            self._bytes += size
            entries.clear()
            while len(earlier) > 1 and (
                self._bytes > MAX_BYTES or self._calls - len(earlier[0][0]) >= REMEMBERED_CALLS
            ):
                oldest, size = earlier.popleft()
                self._calls -= len(oldest)
                self._bytes -= size
        self._message, self.can_pack = b"", False

    def note_cut(self, tensor: torch.Tensor) -> None:
        if is_dense(tensor) and tensor.untyped_storage().nbytes() <= MAX_CUT_BYTES:
            self.cuts.append((self.entries[-1][5], tensor))

    def clear(self) -> None:
        for each in (self.entries, self.draws, self.cuts, self._earlier):
            each.clear()
        self._calls = self._bytes = 0


class History:
    """Which of the trail's calls made each tensor, and which wrote to its memory."""

    def __init__(self, trail: Trail, find: Callable[[int], Any]) -> None:
        self._find, self._draws, self._cuts = find, dict(trail.draws), dict(trail.cuts)
        self._entries: list[Entry] = []
        self._answers: list[Answer] = []
        self._makers: dict[int, int] = {}
        self._memories: dict[int, Hashable] = {}
        self._writers: dict[Hashable, list[int]] = defaultdict(list)
        self._statistics: dict[Hashable, int] = {}
        for entry in trail.remembered():
            self._add(entry, entry.signature.answer or Answer())

    def _add(self, entry: Entry, answer: Answer) -> None:
        at, operation = len(self._entries), entry.signature.operation
        self._entries.append(entry)
        self._answers.append(answer)
        for handle, output in enumerate(answer.outputs, entry.first):
            self._makers[handle] = at
            shares = output.shares
            self._memories[handle] = handle if shares is None else self._memory(entry.id_at(shares))
        changed = [0] if operation.name == "set_data" else [change.handle for change in answer.changes]
        for memory in {self._memory(entry.id_at(index)) for index in (*answer.writes, *changed)}:
            if operation.stem in traits.STATISTICS:  # in training, these do not reach the result
                self._statistics[memory] = at
            else:
                self._writers[memory].append(at)

    def _memory(self, handle: int) -> Hashable:
        if handle not in self._memories:
            value = self._find(handle)
            is_tensor = isinstance(value, torch.Tensor)
            self._memories[handle] = ("storage", storage_key(value)) if is_tensor else handle
        return self._memories[handle]

    def _index(self, position: int) -> int:
        return bisect.bisect_left(self._entries, position, key=lambda entry: entry.position)

    def handle_of(self, tensor: torch.Tensor) -> int | None:
        return next((handle for handle in self._handles() if self._find(handle) is tensor), None)

    def _handles(self) -> Iterator[int]:
        yield from self._makers
        for entry in reversed(self._entries):
            yield from entry.ids

    def maker(self, handle: int) -> Entry | None:
        """The call that made its memory."""
        memory = self._memory(handle)
        return (
            self._entries[self._makers[memory]]
            if isinstance(memory, int) and memory in self._makers
            else None
        )

    def writer(self, handle: int, position: int) -> Entry | None:
        """The last call before that position to write to its memory."""
        memory, end = self._memory(handle), self._index(position)
        writers = [at for at in (*self._writers[memory], self._statistics.get(memory, end)) if at < end]
        return self._entries[max(writers)] if writers else None

    def cases(self, target: int, position: int, earlier: Earlier) -> Iterator[Case]:
        """The first goes back through living tensors that are not finite. The second takes those as they are."""
        deep = self._slice(target, self._index(position), earlier, deep=True)
        if deep is not None and deep.is_exact:
            yield deep
        shallow = self._slice(target, self._index(position), earlier, deep=False)
        if shallow is not None and not (deep and deep.is_exact and len(deep.calls) == len(shallow.calls)):
            yield shallow

    def _slice(self, target: int, end: int, earlier: Earlier, deep: bool) -> Case | None:
        case, included, waiting = Case([], {}, target), set[int](), [(target, end)]
        finite: dict[int, bool] = {}

        def include(at: int) -> None:
            if at not in included:
                included.add(at)
                waiting.extend((handle, at) for handle in self._entries[at].ids)

        while waiting:
            handle, at = waiting.pop()
            value = self._find(handle)
            value = self._cuts.get(handle) if value is None else value
            writers, maker = self._writers[self._memory(handle)], self._makers.get(handle)
            is_current = not writers or writers[-1] < at
            if value is not None and id(value) in earlier:
                case.given[handle], case.originals[handle] = earlier[id(value)], value
                continue
            can_repeat = maker is not None and self._is_repeatable(maker) and not is_weight(value)
            if can_repeat and value is not None and is_current and value.grad_fn is None and at < end:
                if handle not in finite:
                    finite[handle] = not deep or is_finite(value)
                can_repeat = not finite[handle] and self._memory(handle) not in self._statistics
            if can_repeat and maker is not None:
                include(maker)
                for writer in writers[bisect.bisect_right(writers, maker) : bisect.bisect_left(writers, at)]:
                    if self._is_repeatable(writer):
                        include(writer)
                    else:
                        case.is_exact = False
            elif value is None:
                return None
            else:
                case.given[handle] = value
                case.is_exact &= is_current
        case.calls = [self._call(at) for at in sorted(included)]
        return case

    def _is_repeatable(self, at: int) -> bool:
        return is_repeatable(self._entries[at].signature.operation)

    def _call(self, at: int) -> Call:
        entry = self._entries[at]
        definition = entry.signature.definition
        return Call(
            entry.place,
            entry.signature.operation,
            definition.args,
            definition.kwargs,
            Mode(*definition.mode),
            definition.label,
            entry.ids,
            [entry.id_at(index) for index in self._answers[at].leaves()],
            entry.argument,
            self._draws.get(entry.position, ()),
        )
