"""A DataLoader's workers mean what forked processes mean, and share the memory that they do not change."""

import json

import pytest

from client.loading.worker_scripts import OWN, START
from support.scripts import same, yard


@pytest.mark.long
@pytest.mark.parametrize("subject", OWN)
def test_each_worker_has_its_own(subject):
    same(START + OWN[subject])


@pytest.mark.long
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


def test_a_worker_that_imports_numpy_itself_is_seeded():
    same("""
        torch.multiprocessing.set_start_method("fork", force=True)
        def draw(samples):
            import numpy as np
            return np.random.rand()
        print(list(torch.utils.data.DataLoader(range(3), num_workers=2, collate_fn=draw)))
    """)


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


@pytest.mark.long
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
