"""Scripts in which each of a DataLoader's workers must have something of its own, as a forked process does."""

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

OWN = {}

OWN["objects"] = """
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

OWN["variables"] = """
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

OWN["state that pickle cannot see"] = """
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
        fetched.copy(), kept(i % 2).mul_(2).item(), next(self.halves), next(self.chained), os.environ["EPOCH"],
    )
box, table, raw, local, waiting = Box(), {"uses": [0]}, bytearray(2), threading.local(), queue.Queue()
local.count, os.environ["EPOCH"] = 0, "."
random.seed(0), recent(1, scale=2), recent(0, scale=2), recent(3, scale=2), recent(1, scale=2), kept(0)
for number in range(20):
    waiting.put(number)
data = data_set(
    hidden, box=box, reference=weakref.ref(box), weak=weakref.WeakValueDictionary(box=box), table=table, raw=raw,
    values=table.values(), proxy=types.MappingProxyType(table), view=memoryview(raw), local=local, waiting=waiting,
    halves=itertools.count(1, 0.5), chained=itertools.chain([1, 2], range(20)),
)
next(data.chained)
epochs(data, between=lambda: os.environ.update(EPOCH=os.environ["EPOCH"] + "."))
print(box.count, table, raw, local.count, waiting.qsize(), recent(1, scale=2), kept(0))
epochs(data_set(functools.cache(lambda self, i: (table["uses"].append(i), len(table["uses"]))[1])))
print(table)
"""

OWN["process id"] = """
data = data_set(lambda self, i: (np.random.rand(), os.getpid() == self.maker), maker=os.getpid())
loader = DataLoader(data, None, num_workers=2, worker_init_fn=lambda _: np.random.seed(os.getpid()))
samples = [*loader, *loader]
print(len({draw for draw, _ in samples}), {unforked for _, unforked in samples}, os.getpid() == data.maker)
"""

OWN["place in a file"] = """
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

OWN["large arrays"] = """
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

OWN["globals of an inner class"] = """
calls = [0]
def counting(self, i):
    class Counter:
        shared = calls
    Counter.shared[0] += 1
    return Counter.shared[0]
epochs(data_set(counting))
print(calls)
"""
