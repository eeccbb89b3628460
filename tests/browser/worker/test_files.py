"""Checkpoints, event files and a timed mixed-precision loop, in the browser."""

import base64
import re

from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from support.scripts import PRELUDE, native

TRAINING = """
from safetensors.torch import load_file, save_file
from torch.utils.checkpoint import checkpoint
from torch.utils.tensorboard import SummaryWriter

x, y = torch.randn(64, 6), torch.randint(3, (64,))
model = nn.Sequential(nn.Linear(6, 16), nn.ReLU(), nn.Linear(16, 3))
model.load_state_dict(torch.load("start.pt"))
optimizer = torch.optim.Adam(model.parameters(), 0.05)
writer = SummaryWriter("logs")
spellings = [
    (torch.cuda.amp.autocast, torch.cuda.amp.GradScaler()),
    (lambda: torch.amp.autocast("cuda"), torch.amp.GradScaler("cuda")),
    (lambda: torch.autocast("cpu", torch.bfloat16), torch.amp.GradScaler("cpu")),
]
for step, (autocast, scaler) in enumerate(spellings * 3):
    with timed():
        optimizer.zero_grad()
        with autocast():
            loss = F.cross_entropy(checkpoint(model, x, use_reentrant=False), y)
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
    writer.add_scalar("loss", loss, step)
torch.save({"model": model.state_dict(), "optimizer": optimizer.state_dict()}, "end.pt")
save_file(model.state_dict(), "end.safetensors")
print("sum", load_file("end.safetensors")["2.bias"].sum().item())
"""

# Natively, Events need a GPU.
TIMED_WITH_EVENTS = """
import atexit, base64, contextlib, pathlib

@contextlib.contextmanager
def timed():
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    start.record()
    yield
    end.record()
    torch.cuda.synchronize()
    assert 0 < start.elapsed_time(end) < 60_000

@atexit.register
def print_files():
    for path in [pathlib.Path("end.pt"), *pathlib.Path("logs").iterdir()]:
        print("file", path, base64.b64encode(path.read_bytes()).decode())
"""

# It makes its Events once and records them again at each step, and it never closes its writer.
TIMED_EPOCHS = """
from torch.cuda.amp import GradScaler, autocast
from torch.utils.data import DataLoader, TensorDataset
from torch.utils.tensorboard import SummaryWriter

torch.backends.cudnn.benchmark = True
torch.cuda.empty_cache()
x = torch.randn(1000, 8)
y = (x[:, 0] > x[:, 1]).long()
batches = DataLoader(TensorDataset(x[:800], y[:800]), batch_size=32, shuffle=True)
held_out = DataLoader(TensorDataset(x[800:], y[800:]), batch_size=200)
model = nn.Sequential(nn.Linear(8, 32), nn.ReLU(), nn.Linear(32, 2))
optimizer, scaler, writer = torch.optim.Adam(model.parameters(), 0.02), GradScaler(), SummaryWriter()
before, after = (torch.cuda.Event(enable_timing=True) for _ in range(2))
backward_ms = 0
for epoch in range(3):
    for inputs, labels in batches:
        optimizer.zero_grad()
        with autocast(enabled=True):
            loss = F.cross_entropy(model(inputs), labels)
        before.record()
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        after.record()
        torch.cuda.synchronize()
        backward_ms += before.elapsed_time(after)
    with torch.set_grad_enabled(False), autocast():
        inputs, labels = next(iter(held_out))
        writer.add_scalar("loss/held out", F.cross_entropy(model(inputs), labels), epoch)
    torch.save(model.state_dict(), "model.pt")
print("Backward pass:", backward_ms)
print("checkpoint:", sorted(torch.load("model.pt")))
print("accuracy:", (model(inputs).argmax(1) == labels).float().mean().item())
"""


def test_a_timed_mixed_precision_loop_resumes_logs_and_saves_as_natively(tab, tmp_path):
    theirs, ours = tmp_path / "native", tmp_path / "ours"
    theirs.mkdir()
    (ours / "logs").mkdir(parents=True)
    start = (
        "torch.save(nn.Sequential(nn.Linear(6, 16), nn.ReLU(), nn.Linear(16, 3)).state_dict(), 'start.pt')"
    )
    assert native(start, theirs).status == 0
    expected = native(f"from contextlib import nullcontext as timed{TRAINING}writer.close()", theirs).lines

    source = PRELUDE + TIMED_WITH_EVENTS + TRAINING
    tab.open_files({"main.py": source.encode(), "start.pt": (theirs / "start.pt").read_bytes()})
    output = tab.run()
    assert expected[0] in output.splitlines()
    for name, content in re.findall(r"^file (\S+) (\S+)$", output, re.MULTILINE):
        (ours / name).write_bytes(base64.b64decode(content))

    def losses(folder):
        return [event.value for event in EventAccumulator(str(folder / "logs")).Reload().Scalars("loss")]

    assert losses(ours) == losses(theirs)
    assert len(losses(ours)) == 9
    show = "print(torch.load('end.pt'))"
    assert native(show, ours).lines == native(show, theirs).lines


def test_a_loop_written_for_cuda_times_its_backward_pass_and_learns(tab):
    output = tab.run(PRELUDE + TIMED_EPOCHS)
    assert "checkpoint: ['0.bias', '0.weight', '2.bias', '2.weight']" in output
    assert float(re.search(r"Backward pass: (\S+)", output)[1]) > 0
    assert float(re.search(r"accuracy: (\S+)", output)[1]) > 0.8
