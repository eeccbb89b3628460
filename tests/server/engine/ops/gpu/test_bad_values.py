"""A value that CUDA would assert on raises the CPU's error, and the run lives."""

import functools
import re

import pytest

from support.scripts import native, yard
from support.second_device import GPUS
from support.waits import count_waits

pytestmark = pytest.mark.parametrize("device", GPUS)
LABELS = pytest.mark.parametrize("label", ["cpu", "cuda"])

# `i` holds indices and `p` probabilities. Each call is made with good values, bad ones, and good ones again.
CALLS = """
F.cross_entropy(x, i)
F.cross_entropy(x, i, label_smoothing=0.1, reduction="none")
F.cross_entropy(x[None], i[None])
F.nll_loss(x.view(1, 3, 3, 1), i.view(1, 3, 1))
F.multi_margin_loss(x, i)
F.multilabel_margin_loss(x[0], i)
F.embedding(i, x)
F.embedding(i, x, max_norm=100.0)
F.one_hot(i, 3)
x[i]
x[:, i]
x[i, i]
x[None, ..., i.int()]
x[[int(n) for n in i.tolist()]]
x.__setitem__(i, 1.0)
x.index_put_((i,), x[0].clone(), accumulate=True)
x.gather(1, i[None])
x.take_along_dim(i.abs()[None], 1)
x.take(i * 3)
x.put_(i * 3, x[0].clone())
x.index_select(0, i)
x.index_select(1, i)
x.index_add_(0, i, x.clone())
x.index_copy_(0, i, x.clone())
x.index_fill_(1, i, 5.0)
x.scatter_(1, i[None], 2.0)
x.scatter_add(1, i[None], x)
x.scatter_reduce_(1, i[None], x.clone(), "amax")
F.max_unpool1d(x[:1], i[None], 1)
F.binary_cross_entropy(p, p.clamp(0, 1).nan_to_num())
F.binary_cross_entropy(x[0] / 9, p)
torch.bernoulli(p).shape
torch.multinomial(p - 1 if p.max() > 1 else p, 1).shape
torch.multinomial(p * 0 if p.max() > 1 else p, 2, replacement=True).shape
""".strip().splitlines()

TRYING = """
calls = {calls!r}
for call in calls:
    for last, chance in ((2, 0.5), (2, 0.5), (3, 1.5), (-4, float("nan")), (2, 0.5)):
        x = torch.arange(9.0).view(3, 3).to("{label}")
        i, p = torch.tensor([0, 1, last]).to("{label}"), torch.tensor([0.25, 0.5, chance]).to("{label}")
        try:
            result = eval(call)
            print(call, [round(n, 4) for n in result.flatten().tolist()] if torch.is_tensor(result) else result)
        except (IndexError, RuntimeError) as error:
            print(call, type(error).__name__, str(error).partition("  (Could")[0])
"""


@functools.cache
def natives_outcomes():
    return native(TRYING.format(calls=CALLS, label="cpu")).lines


@LABELS
def test_each_kind_of_call_raises_what_the_cpu_does(device, label):
    assert sum("Error" in line for line in natives_outcomes()) > 1.8 * len(CALLS)
    assert yard(TRYING.format(calls=CALLS, label=label), device=device).lines == natives_outcomes()


def test_a_message_without_the_value_gets_it_in_a_note(device):
    run = yard("for token in (1, 50):\n    nn.Embedding(10, 2)(torch.tensor([token]))", device=device)
    assert "IndexError: index out of range in self\nThe index is 50, and must be from 0 to 9." in run.err
    assert "main.py, line 3" in run.err


# The eighth batch has a bad label, which is caught by a handler that cannot be foreseen, as in a notebook.
TRAINING = """
model = nn.Sequential(nn.Linear(4, 8, bias=False), nn.BatchNorm1d(8), nn.Linear(8, 3)).to("{label}")
optimizer = torch.optim.{optimizer}
x, labels = torch.randn(6, 4).to("{label}"), torch.randint(3, (12, 6))
labels[7, 2] = 9
labels = labels.to("{label}")

def step(y):
    optimizer.zero_grad()
    loss = F.cross_entropy(model(x), y)
    loss.backward()
    optimizer.step()
    return loss

def train(batches):
    for y in batches:
        loss = take(y)
    loss.item()

def report():
    state = [value for each in optimizer.state.values() for _, value in sorted(each.items())]
    print(*(n for tensor in [*model.parameters(), *model.buffers(), *state] for n in tensor.flatten().tolist()))

def finish():
    report()
    train(labels[8:])
    report()
    print(*(prepared.stats["replay"] == "graph",) if prepared else (), end="", file=sys.stderr)

import sys
prepared = torch.compile(step).prepare(labels[0]) if {prepare} and hasattr(torch, "yard") else None
take = (lambda y: prepared.step(None, y)) if prepared else step

class Survive:
    def __enter__(self): pass
    def __exit__(self, kind, error, _):
        print(kind.__name__, error, *getattr(error, "__notes__", ()), file=sys.stderr)
        return True

survive = lambda: Survive()
with survive():
    train(labels)
finish()
"""


@pytest.mark.parametrize(
    ("label", "prepare", "optimizer"),
    [
        ("cpu", False, "Adam(model.parameters(), 0.01)"),
        ("cuda", False, "SGD(model.parameters(), 0.1, momentum=0.9)"),
        ("cpu", True, "SGD(model.parameters(), 0.1)"),
        ("cuda", True, "AdamW(model.parameters(), 0.01)"),
        ("cpu", True, "RMSprop(model.parameters(), 0.001)"),
    ],
)
def test_a_bad_label_leaves_weights_and_state_as_native_does(device, label, prepare, optimizer):
    run = yard(TRAINING.format(label=label, prepare=prepare, optimizer=optimizer), device=device)
    expected = native(TRAINING.format(label="cpu", prepare=False, optimizer=optimizer))
    ours, theirs = ([float(word) for word in " ".join(it.lines).split()] for it in (run, expected))
    assert ours == pytest.approx(theirs, rel=1e-3, abs=1e-4)
    assert re.match(r"IndexError Target 9 is out of bounds\..*main\.py, line 10", run.err, re.DOTALL)
    assert run.err.endswith("True") == (prepare and "RMSprop" not in optimizer)


def test_checks_do_not_wait_for_the_device_one_by_one(device):
    source = """
        x, i = torch.ones(3, 3, device="cuda"), torch.arange(3, device="cuda")
        for _ in range({}):
            loss = F.cross_entropy(F.embedding(i, x)[i].gather(1, F.one_hot(i, 3)), i)
        print(loss.item() > 0)
    """
    few, many = (
        yard(source.format(n), device=device, before=count_waits).err.count("wait") for n in (2, 102)
    )
    assert few > 0
    assert many - few < 500 / 20
