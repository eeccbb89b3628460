"""Writes scripts that load random data sets: their samples pick, compute, branch, draw and write in place."""

import random

START = """
import functools, random, zlib, numpy as np
from torch.utils.data import *
torch.multiprocessing.set_start_method("fork", force=True)
random.seed(0), np.random.seed(0)
calls, log = 0, []
if hasattr(torch, "yard"):  # so that the large array is lent to the workers, as a much larger one would be
    from torchyard_client.loading import forks
    forks.COPIED_BYTES = 2**20

@functools.lru_cache(3)
def loaded(i):
    return torch.randn(2, 3)

def counter(count=0):
    def advance():
        nonlocal count
        count += 1
        return count
    return advance

def start(number):
    global calls
    calls += 100 * number
    np.random.seed(torch.initial_seed() % 2**32)
    get_worker_info().dataset.started = number

class Collator:
    batches = 0
    def __call__(self, samples):
        self.batches += 1
        return self.batches, random.random(), default_collate(samples[::-1])

def digest(value):
    if isinstance(value, dict):
        return {name: digest(item) for name, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [digest(item) for item in value]
    if torch.is_tensor(value):
        return str(value.dtype), tuple(value.shape), zlib.crc32(repr(value.tolist()).encode())
    return digest(torch.tensor(value)) if isinstance(value, np.ndarray) else value

class Data:
    def __init__(self):
        self.x, self.turned = torch.randn(12, 2, 3), torch.randn(3, 2, 12).permute(2, 1, 0)
        self.y, self.levels = torch.randint(5, (12,)), torch.randint(256, (12, 2, 3), dtype=torch.uint8)
        self.series, self.mean = torch.randn(20), torch.randn(3)
        self.array = np.random.rand(12, 2, 3).astype("float32")
        self.large = np.random.rand(12, 12_000)
        self.scratch = np.zeros((2, 3), "float32")
        self.shared = torch.from_numpy(self.scratch)
        self.records = [{"x": torch.full((2, 3), float(n)), "uses": 0} for n in range(102)]
        self.checked = [None if n % 3 else n for n in range(12)]
        self.rng, self.count, self.cache = np.random.default_rng(0), 0, {}
        self.advance, self.generator = counter(), torch.Generator().manual_seed(1)
    def __len__(self):
        return 12
    def state(self):
        tensors = [self.x, self.turned, self.series, self.shared, [each["x"] for each in self.records[:12]]]
        return digest([*tensors, self.array, self.large[:, :6], self.count, self.cache, calls, len(log)])
"""

# Each gives a tensor of two rows and three columns.
_PICKS = [
    "self.x[i]", "self.x[i]", "self.x[i - 12]", "self.turned[i]", "self.levels[i] / 255", "self.x[i // 2]",
    "self.series[i : i + 6].view(2, 3)", "self.levels[i].float()", "torch.from_numpy(self.array[i])",
    "torch.tensor(self.array[i])", "torch.from_numpy(self.large[i, :6]).view(2, 3)", "self.records[i]['x']",
    "self.shared[:]", "self.x[self.y[i]]", "self.x[i] if self.checked[i] is None else self.turned[i]",
    "self.cache.setdefault(i % 4, self.x[i] * 2)", "loaded(i % 4)", "torch.from_numpy(self.scratch)",
]  # fmt: skip
_STATEMENTS = [
    "a = (a - 0.5) / 0.3", "a = 2 - a * 3", "a = a * i", "a = a * (0.0 if i % 2 else -0.0)", "a = a - self.mean",
    "a = a + b", "a = a * b[0]", "a = a / (self.y[i] + 1)", "a = a * self.series[i]", "a = a.double()", "a = a.clone()",
    "a = a.t().contiguous().t()", "a = (a + 1).reshape(-1)[:3].expand(2, 3) + 0", "a = a.flip(0)", "a = a.exp()",
    "a = (a.half() * 1.1).float()", "a = a + torch.randn(2, 3)", "a = a * random.random()", "a, b = b, a",
    "a = a + float(self.rng.random())", "a = -a if b[0, 0] > 0 else a", "b = a + 1", "b = a.view_as(a)",
    "a /= 2", "b += 1", "a[0] = i", "a.numpy()[1] *= 3", "self.x[i] += 1", "self.x[0, 0].neg_()",
    "self.series[i + 1] = 0", "self.array[i] -= 1", "self.large[i // 2, :9] *= 2", "self.scratch[:] = i",
    "self.count += 1; a = a + self.count", "calls += 1; a = a * calls", "self.records[i % 5]['uses'] += 1",
    "a = a + self.records[0]['uses']", "with torch.no_grad(): a = a + 1",
    "log.append(i); a = a + len(log)", "a = a * self.advance()", "a = a + np.random.rand()",
    "a = a + torch.rand(3, generator=self.generator)", "a = a + getattr(self, 'started', 7)",
    "a = a + float(self.large[:, 0].sum())", "a = a + float(self.scratch[0, 0])", "self.shared.add_(1)",
]  # fmt: skip
_RESULTS = [
    "a, self.y[i]", "a, b", "{'a': a[:, 1], 'rest': (int(self.y[i]), b.t())}", "a[i % 2], self.y[i] - 1",
    "a.long(), self.large[i, :2]", "a.unsqueeze(0), torch.tensor(i)",
]  # fmt: skip
_WRAPPED = [
    "data",
    "data",
    "Subset(data, [*range(11, 5, -1)] * 2)",
    "Subset(data, range(6)) + Subset(data, range(6))",
]
_BETWEEN = [
    "pass",
    "data.shared.sub_(1)",
    "data.x.mul_(2)",
    "data.array += 1",
    "data.count += 10",
    "data.large[:3] = 1",
]
_OWN_COLLATION = (
    "lambda samples: (torch.stack([x if torch.is_tensor(x) else torch.ones(1) for x, _ in samples]), samples)"
)


def _data_set(rng, workers):
    body = [
        f"a, b = {rng.choice(_PICKS)}, {rng.choice(_PICKS)}",
        *rng.choices(_STATEMENTS, k=rng.randrange(5)),
    ]
    iterable = rng.random() < 0.2
    options = {"batch_size": rng.choice([3, 5, 6, 6, None]), "num_workers": workers}
    if not iterable:
        options |= rng.choice([{}, {"shuffle": True}, {"sampler": [rng.randrange(12) for _ in range(12)]}])
    if workers:
        options["persistent_workers"] = rng.random() < 0.5
    # A native worker sends a batch from a thread, while its next sample may already be writing to that memory.
    if workers and options["batch_size"] is None:
        options["batch_size"] = 1
    own = (
        f"collate_fn={_OWN_COLLATION}, "
        if not workers and options["batch_size"] and rng.random() < 0.3
        else ""
    )
    if options["batch_size"] and not own and rng.random() < 0.2:
        own = "collate_fn=Collator(), "
    if workers and rng.random() < 0.3:
        own += "worker_init_fn=start, "
    lines = [
        f"class Own(Data, {'IterableDataset' if iterable else 'Dataset'}):",
        "    def __iter__(self): return (self[i] for i in range(12))" if iterable else "",
        "    def __getitem__(self, i):",
        *(f"        {line}" for line in ("global calls", *body, f"return {rng.choice(_RESULTS)}")),
        "data = Own()",
        f"loader = DataLoader({'data' if iterable else rng.choice(_WRAPPED)}, {own}**{options})",
        "for epoch in range(2):",
        "    for batch in loader:",
        "        print(digest(batch))",
        f"        {rng.choice(_BETWEEN)}",
        "    print(data.state())",
    ]
    return "\n".join(lines) + "\n"


def script(seed, count, workers):
    rng = random.Random(seed)
    parts = (f"print('data set {n}')\n{_data_set(rng, workers and rng.randint(1, 3))}" for n in range(count))
    return START + "".join(parts)
