"""Time mixed precision

A plain training loop with autocast, a gradient scaler, timings and
checkpoints. Two equal networks get equal time to learn a picture by heart.

On a recent GPU, mixed precision makes large networks faster; one this small
gains little. Most CPUs have no half-precision arithmetic, and there it is
several times slower. The bars show what happened on your server. The scaler
looks for overflow at each step, so its update includes a trip to the server.

Each network leaves a checkpoint. Give the argument --resume to go on from it.
"""

import argparse
import time
from itertools import pairwise
from statistics import median

import picture
import plots
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset, random_split
from torch.utils.tensorboard import SummaryWriter

parser = argparse.ArgumentParser()
parser.add_argument("--seconds", type=float, default=8, help="for each network")
parser.add_argument("--steps", type=int, default=5000, help="at most")
parser.add_argument("--batch-size", type=int, default=256)
parser.add_argument("--resume", action="store_true")
args = parser.parse_args()

device = "cuda" if torch.cuda.is_available() else "cpu"
phases = ["forward", "loss", "backward", "update"]

torch.manual_seed(0)
places, colors = (t.to(device) for t in picture.make())  # (N, 2), (N, 3)
train_set, test_set = random_split(TensorDataset(places, colors), [0.9, 0.1])
loader = DataLoader(train_set, args.batch_size, shuffle=True, drop_last=True)
test_rows = torch.tensor(test_set.indices, device=device)
writer = SummaryWriter("runs")  # the charts show it, and so can TensorBoard
board = plots.Board(colors, phases, device)


def mark():
    """An event is timed on the server, when the work before it is done."""
    event = torch.cuda.Event(enable_timing=True)
    event.record()
    return event


def batches():
    while True:
        yield from loader


def train(name, mixed):
    torch.manual_seed(0)
    model = picture.Painter().to(device)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.005)
    # Small gradients would round to zero in float16. The scaler multiplies the
    # loss before the backward pass, and divides the gradients after it.
    scaler = torch.amp.GradScaler(device, enabled=mixed)
    parts = {"model": model, "optimizer": optimizer, "scaler": scaler}
    path, done = f"{name}.pt", 0
    if args.resume:
        checkpoint = torch.load(path, map_location=device)
        done = checkpoint["step"]
        for key, part in parts.items():
            part.load_state_dict(checkpoint[key])

    timings = []  # the milliseconds of each phase, for every 20th step
    deadline = time.monotonic() + args.seconds
    for count, (x, y) in enumerate(batches(), 1):
        events = [mark()]
        with torch.autocast(device, torch.float16, enabled=mixed):
            guess = model(x)  # (B, 3)
            events.append(mark())
            loss = nn.functional.mse_loss(guess, y)
        events.append(mark())
        optimizer.zero_grad()
        scaler.scale(loss).backward()
        events.append(mark())
        scaler.step(optimizer)  # skipped if a gradient overflowed
        scaler.update()
        events.append(mark())
        if count % 20 and count < args.steps:
            continue

        # Every 20 steps: wait for the server, read this step's clocks, test.
        torch.cuda.synchronize()
        timings.append([a.elapsed_time(b) for a, b in pairwise(events)])
        with torch.no_grad():
            painted = model(places)  # (N, 3)
        test_loss = nn.functional.mse_loss(
            painted[test_rows], colors[test_rows]
        )
        step = done + count
        writer.add_scalar(f"train loss/{name}", loss, step)
        writer.add_scalar(f"test loss/{name}", test_loss, step)
        typical = [median(column) for column in zip(*timings, strict=True)]
        board.show(name, painted, step, test_loss.item(), typical)

        finished = count >= args.steps or time.monotonic() > deadline
        if finished or count % 500 == 0:
            checkpoint = {key: part.state_dict() for key, part in parts.items()}
            torch.save({"step": step, **checkpoint}, path)
        if finished:
            break

    print(f"{name}: step {step}, test loss {test_loss:.4f}, saved in {path}")
    for phase, milliseconds in zip(phases, typical, strict=True):
        print(f"  {phase:9}{milliseconds:7.2f} ms")


train("float32", mixed=False)
train("mixed", mixed=True)
writer.close()
