"""NumPy in the browser, where it loads on import and has the integers of a 64-bit machine."""

from pathlib import Path

from support.scripts import PRELUDE, native

BEFORE_NUMPY = """
import sys
from torch.nn.functional import one_hot
from torch.utils.data import DataLoader, Dataset, TensorDataset
import torch.testing
with torch.autocast("cpu"):
    next(iter(DataLoader([(1.0, 2)])))
torch.save(torch.ones(1), "one.pt"); torch.load("one.pt")
"""

LABELS = """
import numpy as np
features = np.arange(24, dtype=np.float32).reshape(8, 3) / 10
labels = np.array([0, 1, 2, 0, 1, 2, 1, 1])

class Rows(Dataset):
    def __len__(self): return 8
    def __getitem__(self, index): return features[index], labels[index]

x = torch.from_numpy(features)
model = nn.Linear(3, 3)
optimizer = torch.optim.SGD(model.parameters(), 0.1)
batches = [(x, torch.from_numpy(labels)), (x, torch.tensor(labels)), (x, torch.as_tensor(list(labels)))]
batches += [*DataLoader(Rows(), 4), *DataLoader(TensorDataset(*batches[0]), 4)]
for inputs, y in batches:
    optimizer.zero_grad()
    scores = model(inputs)
    loss = nn.CrossEntropyLoss()(scores, y) + F.nll_loss(scores.log_softmax(1), target=y)
    loss = loss + F.multi_margin_loss(scores, y) + (scores * one_hot(y, 3)).mean()
    loss = loss + scores.gather(1, y[:, None]).mean() + torch.take(scores, index=y).mean()
    loss.backward()
    optimizer.step()
    print(loss.item(), torch.zeros(len(y), 3).scatter_(1, y[:, None], 1).sum(0).tolist())

y = torch.from_numpy(labels)
counts = torch.zeros(3, dtype=torch.long).scatter_add(0, y, y)
counts[y[:2]] = y[6:]
print(counts.tolist(), torch.ones(3).index_fill(0, y[:1], 5).tolist(), torch.allclose(y, y.long()))
guesses = torch.from_numpy(features.argmax(1))
print(y, guesses, y @ guesses, torch.LongTensor(labels), F.cross_entropy(x, guesses))
print(F.interpolate(x[None], np.int64(2)).shape)
print(next(iter(DataLoader([np.float64(1), np.float64(2)], 2))))
torch.testing.assert_close(np.float32(1), np.float32(1))
"""

SHARING = """
labels[0] = 2
y[1] = 0
print(y.tolist(), labels.tolist(), F.cross_entropy(x, y).item())
tensor = torch.zeros(3)
array = tensor.numpy()
for step in range(3):
    array[step] = step + 1
    tensor.mul_(2)
    print(tensor.tolist(), array.tolist())
row = np.zeros((2, 2))[1]
tensor = torch.from_numpy(row)
for step in range(3):
    row += 1
    print(tensor.sum().item())
"""

ONLY_HERE = """
assert torch.compile(F.cross_entropy).prepare(x, y).run(2) == F.cross_entropy(x, y)
del row
tensor.sum().item()
print(labels.dtype, tensor._storage.mirror, loaded_early)
"""


def test_numpy_loads_late_shares_memory_and_its_labels_train_as_natively(tab):
    check = "loaded_early = 'numpy' in sys.modules"
    *lines, last = tab.run(PRELUDE + BEFORE_NUMPY + check + LABELS + SHARING + ONLY_HERE).splitlines()
    assert lines == native(BEFORE_NUMPY + LABELS + SHARING).lines
    assert last == "int64 None False"


COMPILED_PACKAGE = """
import os
os.mkdir("compiled")
open("compiled/inner.so", "w").close()
with open("compiled/__init__.py", "w") as file:
    file.write("import numpy as np; a = np.array([2, 1]); made = np.argsort(a), np.unique(a, return_inverse=True)[1]")
import compiled
print([each.dtype == np.intp for each in compiled.made])
"""


def test_integers_sums_indices_and_draws_are_those_of_a_64_bit_machine(tab):
    source = Path(__file__).with_name("numpy_expressions.py").read_text() + COMPILED_PACKAGE
    expected = native(source).lines
    assert len(expected) > 250 and sum(" raises " in line for line in expected) == 4
    assert tab.run(source).splitlines() == expected


def test_what_does_not_fit_32_bits_raises(tab):
    source = """
        import numpy as np
        from torchyard_client.patches import numpy_core
        for attempt in (
            lambda: np.repeat([1], np.array([2**32 + 1])),
            lambda: np.random.binomial(np.array([2**32 + 1]), 0.5),
            lambda: np.random.geometric(1e-15),
            lambda: numpy_core.widen(np.linalg),
        ):
            try: print(attempt())
            except (OverflowError, ImportError) as error: print(type(error).__name__)
    """
    assert tab.run(source).split() == 3 * ["OverflowError"] + ["ImportError"]
