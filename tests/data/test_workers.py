"""A DataLoader's workers mean what forked processes mean, and share the memory that they do not change."""

import json

import pytest

from support.scripts import same, yard

START = """
import collections, functools, io, itertools, os, random, numpy as np
from torch.utils.data import *
torch.multiprocessing.set_start_method("fork", force=True)
if hasattr(torch, "yard"):  # so that arrays of a modest size are lent, as large ones are
    from torchyard_client.loading import forks
    budget, forks.COPIED_BYTES = forks.COPIED_BYTES, 2**20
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


def test_each_worker_has_its_own_copy_of_state_that_pickle_cannot_see():
    same(
        START
        + """
import queue, threading, types, weakref
@functools.lru_cache(3, typed=True)
def recent(i, *, scale):
    return np.full(1, random.random() * scale)
@functools.cache
def kept(i):
    return torch.rand(1)
class Box:
    count = 0
def hidden(self, i):
    self.local.count += 1
    self.reference().count += 1
    self.weak["box"].count += 2
    self.table["uses"][0] += 1
    self.view[0] += 1
    fetched = recent(i % 4, scale=2)
    fetched += 1
    return (
        self.local.count, self.box.count, [*self.values][0][0], self.proxy["uses"][0], self.raw[0], self.waiting.get(),
        fetched.copy(), kept(i % 2).mul_(2).item(), next(self.halves), os.environ["EPOCH"],
    )
box, table, raw, local, waiting = Box(), {"uses": [0]}, bytearray(2), threading.local(), queue.Queue()
local.count, os.environ["EPOCH"] = 0, "."
random.seed(0), recent(1, scale=2), recent(0, scale=2), recent(3, scale=2), recent(1, scale=2), kept(0)
for number in range(20):
    waiting.put(number)
data = data_set(
    hidden, box=box, reference=weakref.ref(box), weak=weakref.WeakValueDictionary(box=box), table=table, raw=raw,
    values=table.values(), proxy=types.MappingProxyType(table), view=memoryview(raw), local=local, waiting=waiting,
    halves=itertools.count(1, 0.5),
)
epochs(data, between=lambda: os.environ.update(EPOCH=os.environ["EPOCH"] + "."))
print(box.count, table, raw, local.count, waiting.qsize(), recent(1, scale=2), kept(0))
epochs(data_set(functools.cache(lambda self, i: (table["uses"].append(i), len(table["uses"]))[1])))
print(table)
"""
    )


def test_each_worker_has_a_process_id_of_its_own():
    same(
        START
        + """
data = data_set(lambda self, i: (np.random.rand(), os.getpid() == self.maker), maker=os.getpid())
loader = DataLoader(data, None, num_workers=2, worker_init_fn=lambda _: np.random.seed(os.getpid()))
samples = [*loader, *loader]
print(len({draw for draw, _ in samples}), {unforked for _, unforked in samples}, os.getpid() == data.maker)
"""
    )


def test_a_worker_that_imports_numpy_itself_is_seeded():
    same("""
        torch.multiprocessing.set_start_method("fork", force=True)
        def draw(samples):
            import numpy as np
            return np.random.rand()
        print(list(torch.utils.data.DataLoader(range(3), num_workers=2, collate_fn=draw)))
    """)


def test_each_worker_reads_on_from_where_the_script_had_read():
    same(
        START
        + """
import csv
with open("rows.csv", "w", newline="", encoding="utf-8") as file:
    file.write("größe,n\\r\\n" + "".join(f"{n},{n * n}\\r\\n" for n in range(3)))
class Rest(IterableDataset):
    def __init__(self, source):
        self.source, self.header = source, next(source)
    def __iter__(self):
        return map(repr, self.source)
for options in ({"encoding": "utf-8"}, {"encoding": "utf-8", "newline": ""}, {"mode": "rb"}):
    epochs(data := Rest(open("rows.csv", **options)))
    print(list(data))
epochs(Rest(csv.DictReader(open("rows.csv", encoding="utf-8", newline=""))))
"""
    )


def test_a_tensor_and_its_array_are_one_memory_in_a_worker_too():
    script = """
def both_ways(self, i):
    self.array[0] += i
    self.of_array[1] += 1
    self.tensor[0] -= 1
    self.of_tensor[1] *= 2
    return self.array[:2].copy(), self.of_array[:2] * 1, self.tensor[:2] * 1, self.of_tensor[:2].copy()
array, tensor = np.zeros(SIZE), torch.ones(SIZE)
data = data_set(both_ways, array=array, of_array=torch.from_numpy(array), tensor=tensor, of_tensor=tensor[:2].numpy())
epochs(data)
print(array[:2], tensor[:2])
"""
    same(START + script.replace("SIZE", "20_000"))
    run = yard(START + script.replace("SIZE", "200_000"))
    assert not run.out
    assert "both as a tensor and as a NumPy array" in run.err


def test_numpy_never_reads_a_large_array_without_the_workers_changes():
    rewritten = """
def rolled(self, i):
    if i < 2:
        self.order[:] = np.roll(self.order, 5 + i)
    return np.asarray(self.order)[i], np.arange(600_000)[self.order][-1]
epochs(data_set(rolled, order=np.arange(600_000)), 1)
"""
    same(START + rewritten)
    row_by_row = """
def doubled(self, i):
    self.rows[i] *= 2
    assert self.rows.shape == (6, 400_000) and self.rows[i % 2, 0] == 2
    return np.asarray(self.rows)[:, 0].sum()
for batch in DataLoader(data_set(doubled, rows=np.ones((6, 400_000))), None, num_workers=2):
    print(batch.item())
"""
    run = yard(START + row_by_row)
    assert run.out.split() == ["7.0", "7.0", "8.0", "8.0"]
    assert "worker changed much of this array, so write array[...]" in run.err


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
forks.COPIED_BYTES = budget
tracemalloc.start()
for workers in (2, 12):
    tracemalloc.reset_peak()
    loader = DataLoader(data, 8, shuffle=True, num_workers=workers, persistent_workers=True)
    assert sum(batch.sum().item() for batch in loader) == 2 * 4 * 512
    used.append((tracemalloc.get_traced_memory()[1] + engine()) / 2**20)
    del loader
print(json.dumps(used))
"""
    two, twelve = json.loads(yard(START + script).lines[0])
    assert twelve - two < 24
