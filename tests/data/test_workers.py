"""A DataLoader's workers mean what forked processes mean, and share the memory that they do not change."""

import json

import pytest

from support.scripts import same, yard

START = """
import collections, functools, io, itertools, random, numpy as np
from torch.utils.data import *
torch.multiprocessing.set_start_method("fork", force=True)
def data_set(getitem, count=6, **attributes):
    made = type("Own", (Dataset,), {"__getitem__": getitem, "__len__": lambda self: count})()
    vars(made).update(attributes)
    return made
def listed(batch):
    return batch.tolist() if hasattr(batch, "tolist") else [*map(listed, batch)] if type(batch) is list else batch
def epochs(data, batch_size=2, between=int, **options):
    for persistent in (False, True):
        loader = DataLoader(data, batch_size, num_workers=2, persistent_workers=persistent, **options)
        for _ in range(2):
            print([listed(batch) for batch in loader])
            between()
"""


def test_each_worker_has_its_own_objects():
    same(
        START
        + """
class Slotted:
    __slots__ = ("count",)
    def __getstate__(self):
        raise TypeError("a fork does not ask")
    def __del__(self):
        if self.count:
            print("a worker's copy was finalised")
Pair = collections.namedtuple("Pair", "seen rng")
def numbers(start, *, step):
    yield from itertools.count(start, step)
def everything(self, i):
    self.slotted.count += 1
    self.note(i)
    self.tally[i % 2] += 1
    self.recent.append(i)
    self.records[i % 2]["uses"].append(i)
    self.by_name["7"][0] += 1
    return (
        self.slotted.count, len(self.pair.seen), self.pair.rng.random(), self.tally[0], sum(self.recent),
        len(self.records[0]["uses"]), self.by_name.get("7")[0], next(self.fresh), next(self.squares), next(self.turns),
        next(self.pairs)[1], self.text.read(1), torch.rand(1, generator=self.torch_rng), self.draw(9), self.plain(),
    )
slotted, seen, turns = Slotted(), [], itertools.cycle([1, 2, 3])
slotted.count = 0
for _ in range(4):
    next(turns)
data = data_set(
    everything, slotted=slotted, pair=Pair(seen, random.Random(1)), note=seen.append, turns=turns,
    tally=collections.defaultdict(int), recent=collections.deque(maxlen=2), fresh=numbers(5, step=2),
    records=[{"uses": []} for _ in range(500)], by_name={str(n): [n] for n in range(500)},
    squares=(n * n for n in range(99)), pairs=enumerate(iter(list(range(50)))), text=io.StringIO("abcdefghi"),
    torch_rng=torch.Generator().manual_seed(2), draw=np.random.default_rng(3).integers, plain=random.random,
)
epochs(data, between=lambda: data.records[0]["uses"].append(0))
print(slotted.count, seen, data.records[:2], data.by_name["7"], next(turns), next(data.fresh))
"""
    )


def test_each_worker_has_its_own_variables():
    same(
        START
        + """
calls, epoch, log = 0, 0, []
def counter():
    count = 0
    def step():
        nonlocal count
        count += 1
        return count
    return step
step = counter()
@functools.cache
def loaded(i):
    return torch.ones(1)
class Counting(Dataset):
    made = 0
    def __len__(self):
        return 6
    def __getitem__(self, i, visited=[]):
        global calls, born
        calls += 1
        born = True
        Counting.made += 1
        Counting.late = getattr(Counting, "late", 0) + 1
        log.append(i), visited.append(i)
        return calls, epoch, len(log), step(), self.made, self.late, len(visited), loaded(i % 2).mul_(2).item()
def advance():
    global epoch
    epoch += 1
epochs(Counting(), between=advance, worker_init_fn=lambda _: torch.set_default_dtype(torch.float64))
print(calls, log, step(), Counting.made, hasattr(Counting, "late"), "born" in globals(), loaded(0))
"""
    )


@pytest.mark.parametrize(
    "rows",
    [
        "torch.arange(6 * 40_000.0).view(6, -1)",
        "np.arange(6 * 40_000.0).reshape(6, -1)",
        "np.arange(6 * 40_000.0).reshape(-1, 6).T",
        "torch.from_numpy(kept := np.arange(6 * 40.0).reshape(6, -1))",
        "[torch.full((9,), float(n)) for n in range(200)]",
        "[np.full(9, float(n)) for n in range(200)]",
        "list(np.arange(200 * 1000.0).reshape(200, -1))",
    ],
)
def test_a_write_to_the_data_stays_with_whoever_made_it(rows):
    same(
        START
        + f"""
def in_place(self, i):
    row = self.rows[i % 3]
    row += 1
    self.rows[5][i] = -row[0]
    torch.as_tensor(self.rows[4]).mul_(2)
    if torch.is_tensor(row):
        row.numpy()[1] = i
    return row[:2], self.rows[5][:3] * 1, float(self.rows[4][1])
data = data_set(in_place, rows={rows})
def change():
    data.rows[0][0] += 100
epochs(data, between=change)
batches = iter(DataLoader(data, num_workers=1))
change()
next(iter(DataLoader(data, None, num_workers=1)))[0].zero_()
print([listed(batch) for batch in batches], [row[:3].tolist() for row in data.rows[:6]])
"""
    )


def test_a_large_array_works_as_an_array_in_a_worker():
    same(
        START
        + """
class Shuffled(IterableDataset):
    def __init__(self):
        self.rows, self.order = np.arange(400_000.0).reshape(-1, 4), np.arange(300_000)[::-1]
    def __iter__(self):
        np.random.default_rng(get_worker_info().id).shuffle(self.rows[:8])
        self.order %= 7 + get_worker_info().id
        part = self.rows[:6]
        for row in part:
            part *= 2
            self.rows[7, 1:] += 1
            whole = (self.rows.sum(), np.max(self.order), np.asarray(self.rows)[7, 1], self.rows[[0, 7]].sum())
            yield row, self.order[0], torch.tensor(self.rows)[7], isinstance(self.rows, np.ndarray), *whole
data = Shuffled()
epochs(data)
print(data.rows[:8].sum(), data.order[0])
"""
    )


def test_what_processes_have_in_common_stays_in_common():
    same(
        START
        + """
import multiprocessing
def marking(self, i):
    self.marks[i] += 1
    self.mapped[i] += 2
    self.weight.unsqueeze_(0)
    return self.epoch.value, self.weight.ndim
mapped = np.memmap("marks", np.int64, "w+", shape=6)
data = data_set(marking, marks=torch.zeros(6).share_memory_(), mapped=mapped, epoch=multiprocessing.Value("i"))
data.weight = torch.ones(2)
def advance():
    data.epoch.value += 1
epochs(data, between=advance)
print(data.marks, data.mapped.tolist(), data.weight)
"""
    )


def test_a_generator_that_is_under_way_is_refused_by_name():
    script = """
def lines():
    yield from range(9)
source = lines()
next(source)
print(len(list(DataLoader(data_set(lambda self, i: i, unused=source), num_workers=1))))
list(DataLoader(data_set(lambda self, i: next(self.source), source=source), num_workers=1))
"""
    run = yard(START + script)
    assert run.out == "6\n"
    assert "needs its own copy of the iterator `lines`" in run.err


@pytest.mark.parametrize(
    "rows", ["np.ones((512, 2**13))", "torch.ones(512, 2**14)", "[np.ones(2**13) for _ in range(512)]"]
)
def test_memory_does_not_grow_with_the_number_of_workers(rows):
    """The data has 32 MiB, and each sample is changed in place."""
    script = f"""
import json, os, tracemalloc
def in_place(self, i):
    row = self.rows[i]
    row *= 2
    return row[:4]
def engine():
    with open(f"/proc/{{os.environ['ENGINE_PID']}}/statm") as file:
        return int(file.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")
data, used = data_set(in_place, 512, rows={rows}), []
tracemalloc.start()
for workers in (1, 12):
    tracemalloc.reset_peak()
    loader = DataLoader(data, 8, shuffle=True, num_workers=workers, persistent_workers=True)
    assert sum(batch.sum().item() for batch in loader) == 2 * 4 * 512
    used.append((tracemalloc.get_traced_memory()[1] + engine()) / 2**20)
    del loader
print(json.dumps(used))
"""
    one, twelve = json.loads(yard(START + script).lines[0])
    assert twelve - one < 24
