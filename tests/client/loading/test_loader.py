"""PyTorch's DataLoader on our core: native's batches and draws, without a round trip a sample."""

import json

import pytest

from support.scripts import same, yard

START = """
import random, numpy as np
from torch.utils.data import *
torch.multiprocessing.set_start_method("fork", force=True)
random.seed(0), np.random.seed(0)
x, y = torch.randn(23, 3, 2), torch.randint(0, 5, (23,))
def show(loader):
    for batch in loader:
        print(batch, torch.rand(1))
"""


def test_tensor_data_sets_give_native_batches():
    same(
        START
        + """
data = TensorDataset(x.transpose(1, 2), y)
first, second = random_split(data, [0.7, 0.3])
show(DataLoader(data, 8, shuffle=True, drop_last=True, pin_memory=True))
show(DataLoader(Subset(first, [3, -1, 0]), 2))
show(DataLoader(Subset(data, torch.tensor([4, 2, 9])), 2))
show(DataLoader(Subset(data, np.array([4, 2, 9])), 2))
show(DataLoader(second + first, 9, sampler=WeightedRandomSampler(torch.rand(23), 9)))
show(DataLoader(data, 4, sampler=SubsetRandomSampler(range(5))))
show(DataLoader(second, None))
show(DataLoader(second, 3, collate_fn=len))
show(DataLoader(y, 10, True, generator=torch.Generator().manual_seed(3)))
show(DataLoader(list(zip(y, "abcde")), 2))
show(DataLoader(TensorDataset(x[:3].clone().requires_grad_()), 2))
batch = next(iter(DataLoader(data, 5)))
batch[0].zero_()
print(type(batch), batch[0].stride(), x[0])
try:
    show(DataLoader(data, 2, sampler=[0, 23]))
except IndexError as error:
    print(error)
"""
    )


def test_a_scripts_own_data_sets_give_native_batches():
    same(
        START
        + """
def data_set(getitem, base=Dataset):
    made = object.__new__(type("Own", (base,), {"__getitem__": getitem, "__len__": lambda self: 5}))
    vars(made).update(x=x, y=y, array=x.numpy().copy(), labels=y.tolist(), names=list("abcde"))
    vars(made).update(transform=None, seen=[], count=0)
    return made

def counting(self, i):
    self.count += 1
    return self.x[i]

def noting(self, i):
    self.seen.append(i)
    return self.x[i]

def shifted(self, i):
    window = self.y[i : i + 4 + 1]
    return window[:-1], window[1:]

def optional(self, i):
    sample = self.x[i]
    if self.transform:
        sample = self.transform(sample)
    return {"x": sample, "rest": (self.labels[i], self.names[i])}

for getitem in [
    lambda self, i: (self.x[i], self.y[i]), lambda self, i: (self.x[i, 1:, 0], self.y[i].float() / 3),
    lambda self, i: (self.array[i], self.array[i, 0, 0]), lambda self, i: (self.x[i], i),
    lambda self, i: self.x[i] if i == 2 else -self.x[i], lambda self, i: self.x[i] * self.y[i],
    lambda self, i: (self.y[i : i + 3], self.y[i + 1]), lambda self, i: torch.from_numpy(self.array[i]) + torch.rand(1),
    lambda self, i: (self.array[i] * 2, float(i)), counting, noting, optional, shifted,
    lambda self, i: (self.x[i].view(1, -1), self.y[i].unsqueeze(0), self.x[i][..., 1].unsqueeze(-1), self.y[i].view(1)),
    lambda self, i: (self.x[i + 2 : i + 4, 1], self.x[i : i + 2], self.array[i + 1], self.labels[i + 1]),
]:
    for base in (Dataset, TensorDataset):
        data = data_set(getitem, base)
        show(DataLoader(data, 3, shuffle=True))
        print(data.count, data.seen)
show(DataLoader(data_set(shifted), 1, sampler=[21, -3, -9]))
print(next(iter(DataLoader(data_set(shifted), 2)))[1].stride())
try:
    show(DataLoader(data_set(lambda self, i: self.x[i].view(4)), 2))
except RuntimeError as error:
    print(error)
"""
    )


def test_workers_draw_what_native_workers_draw():
    same(
        START
        + """
class Drawing(Dataset):
    offset = 0
    def __len__(self):
        return 14
    def __getitem__(self, i):
        self.offset += 1
        info = get_worker_info()
        return x[i, 0] + torch.rand(1), random.random(), np.random.rand(2), self.offset, info.id, info.seed

def start(number):
    get_worker_info().dataset.offset = 100 * number + torch.initial_seed() % 7

data = Drawing()
for options in [dict(num_workers=1), dict(num_workers=3, prefetch_factor=1, worker_init_fn=start, timeout=60),
                dict(num_workers=2, persistent_workers=True, pin_memory=True)]:
    loader = DataLoader(data, 2, shuffle=True, **options)
    batches = iter(loader)
    print(torch.rand(1), next(batches))
    show(loader), show(loader)
print(data.offset, get_worker_info(), random.random(), np.random.rand())
"""
    )


def test_workers_share_out_an_iterable_data_set_as_natively():
    same(
        START
        + """
class Shards(IterableDataset):
    def __iter__(self):
        info = get_worker_info()
        return iter(range(100 * info.id, 100 * info.id + (3, 11, 0)[info.id]))

for options in [{}, dict(drop_last=True), dict(persistent_workers=True)]:
    loader = DataLoader(Shards(), 2, num_workers=3, **options)
    show(loader), show(loader)
"""
    )


def test_a_pinned_tensor_is_a_copy():
    assert yard("x = torch.ones(1); x.pin_memory().zero_(); print(x.item())").lines == ["1.0"]


def each_batch(sample, base="Dataset", wrap="data", options=""):
    """The traffic for each batch of 50, once the loader is under way."""
    script = f"""
import json
features, labels = torch.randn(1000, 8), torch.randint(0, 5, (1000,))
class Own({base}):
    def __init__(self):
        self.x, self.y, self.tensors = features, labels, (features, labels)
        self.array, self.labels = np.random.rand(1000, 8), np.arange(1000)
    def __len__(self):
        return 1000
    {f"def __getitem__(self, i): return {sample}" if sample else ""}
data = Own()
batches = iter(DataLoader({wrap}, 50, shuffle=True, {options}))
for _ in range(4):
    next(batches)
before = torch.yard.stats()
for _ in range(10):
    next(batches)
print(json.dumps({{name: (value - before[name]) / 10 for name, value in torch.yard.stats().items()}}))
"""
    return json.loads(yard(START + script).lines[0])


@pytest.mark.parametrize(
    "data",
    [
        ("", "TensorDataset"),
        ("", "TensorDataset", "random_split(data, [900, 100])[0]"),
        ("", "TensorDataset", "Subset(data, torch.randperm(1000))"),
        ("self.x[i], self.y[i]",),
        ("self.array[i], self.labels[i]",),
        ("self.array[i] * 2, int(self.labels[i])",),
    ],
)
def test_a_batch_is_one_call_for_each_of_its_tensors(data):
    cost = each_batch(*data)
    assert cost["round_trips"] == 0
    assert cost["operations"] <= 2.2


def test_windows_and_reshaped_rows_are_gathered_too():
    cost = each_batch("self.y[i : i + 1][:1], self.x[i].view(2, 4)")
    assert cost["round_trips"] == 0
    assert cost["operations"] < 12


def test_workers_add_two_calls_and_no_trip():
    cost = each_batch("", "TensorDataset", options="num_workers=2")
    assert (cost["round_trips"], cost["operations"]) == (0, 4)


@pytest.mark.parametrize(
    "sample",
    [
        "self.x[i].view(2, 4) + torch.randn(2, 4), int(self.y[i])",
        "self.y[i % 900 : i % 900 + 8], self.y[i].item()",
        "torch.tensor(self.array[i], dtype=torch.float32), torch.tensor(self.labels[i])",
        "torch.from_numpy(self.array[i]).float()",
    ],
)
def test_any_other_data_set_costs_no_trip_a_sample(sample):
    assert each_batch(sample)["round_trips"] == 0


def test_loading_data_does_not_import_numpy_or_pillow():
    script = """
    import sys, torchvision
    from torch.utils.data import DataLoader, TensorDataset
    list(DataLoader(TensorDataset(torch.zeros(4)), 2, num_workers=1))
    torchvision.utils.save_image(torch.rand(2, 1, 4, 4), "grid.png")
    print("numpy" in sys.modules, "PIL" in sys.modules)
    import numpy as np
    print(list(DataLoader([np.ones(1)] * 2, 2)), F.interpolate(torch.zeros(1, 1, 2), [np.int64(3)]).shape)
    """
    assert yard(script).lines == [
        "False False",
        "[tensor([[1.],",
        "        [1.]], dtype=torch.float64)] torch.Size([1, 1, 3])",
    ]


def test_what_one_loader_has_learned_of_a_tensor_does_not_mislead_the_next():
    same("""
        import gc
        from torch.utils.data import DataLoader
        x = torch.arange(60.0).view(20, 3)

        class Picks:
            __len__ = lambda self: 12
            __getitem__ = lambda self, i: eval(form, {"x": x, "i": i})

        for form in ("x[i : i + 2]", "x[i]", "x[i:][0]", "x[i] * 2", "x[i] * 2.5", "x[i] - i", "x[[i]]") * 2:
            print([batch.tolist() for batch in DataLoader(Picks(), 5)], gc.isenabled())
    """)
