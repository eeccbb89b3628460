"""Train on two engines

Two replicas share each batch, and can tell each other what they learned in
five ways. See what loss each way buys with its bytes.

- plain: all gradients, averaged. The result is that of one device.
- half: the same in float16.
- partial: each updates by itself, and a part of the weights is averaged.
- top_k: only the largest gradient entries. The rest carries over.
- threshold: only entries of some size. The rest carries over.

Each starts from the same weights and takes the same number of steps.
"""

import math

import plots
import torch
import ui
from torch import nn

replicas = 2
steps = 300
learning_rate = 0.1
sparsities = {
    "plain": None,
    "half": None,
    "partial": 0.25,  # the fraction of the weights
    "top_k": 0.05,  # the fraction of the entries
    "threshold": 0.02,  # the least size of an entry
}

# The data: three arms of a spiral, shuffled so that each replica sees all.
torch.manual_seed(0)
labels = torch.randint(3, (400,))
radius = 0.2 + 1.8 * torch.rand(400)
angle = 2 * radius + 2 * math.pi / 3 * labels + 0.2 * torch.randn(400)
points = torch.stack([radius * angle.cos(), radius * angle.sin()], dim=1)

model = nn.Sequential(
    nn.Linear(2, 32),
    nn.ReLU(),
    nn.Linear(32, 32),
    nn.ReLU(),
    nn.Linear(32, 3),
)
first_weights = {name: t.clone() for name, t in model.state_dict().items()}
curves = {exchange: [] for exchange in sparsities}  # of (bytes, loss)


@torch.compile
def train_step(x, y):
    optimizer.zero_grad()
    loss = nn.functional.cross_entropy(model(x), y)
    loss.backward()
    optimizer.step()
    return loss


ui.canvas(640, 400)
for exchange, sparsity in sparsities.items():
    how = {"exchange": exchange, "sparsity": sparsity}
    model.load_state_dict(first_weights)
    optimizer = torch.optim.SGD(model.parameters(), learning_rate, momentum=0.5)
    try:
        prepared = train_step.prepare(points, labels, replicas=replicas, **how)
    except RuntimeError as error:
        # Each replica takes a seat on the server, and there may be too few.
        print(error)
        plots.notice("The replicas could not start", str(error))
        break
    done = 0
    while done < steps:
        count = min(1 + done // 4, 20, steps - done)  # more points early on
        prepared.run(count)
        done += count
        # The model is current here, so it can be judged like any other.
        with torch.no_grad():
            loss = nn.functional.cross_entropy(model(points), labels).item()
        sent = prepared.stats["bytes_sent"]
        curves[exchange].append((sent, loss))
        plots.loss_against_bytes(curves)
    prepared.dispose()  # gives the replicas back
    print(f"{exchange:9}   loss {loss:.4f}   bytes {sent}")
