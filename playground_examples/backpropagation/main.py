"""Backpropagation by hand

Follow the chain rule through one neuron, node by node, check it against
autograd, and take a step downhill.

The console and the Inspector show the graph with its values and gradients at
three moments around the first step, and that step as a program. The canvas
then walks through the same step, and those after it, slowly.
"""

import time

import plots
import torch
import ui

x, y = 1.5, 0.6  # the one example: for this x, the neuron should give y
first_w, first_b = -0.6, 0.3
learning_rate = 0.08

w = torch.tensor(first_w, requires_grad=True)
b = torch.tensor(first_b, requires_grad=True)
optimizer = torch.optim.SGD([w, b], lr=learning_rate)


def forward(w, b):
    """Every node of the graph, in the order of computing."""
    product = w * x
    total = product + b
    guess = total.tanh()
    error = guess - y
    loss = error**2
    names = "w", "b", "product", "total", "guess", "error", "loss"
    nodes = w, b, product, total, guess, error, loss
    return dict(zip(names, nodes, strict=True))


def backward_by_hand(value):
    """A node's gradient is the next node's, times the slope between them."""
    grad = {"loss": 1.0}
    grad["error"] = grad["loss"] * 2 * value["error"]
    grad["guess"] = grad["error"] * 1
    grad["total"] = grad["guess"] * (1 - value["guess"] ** 2)
    grad["b"] = grad["total"] * 1
    grad["product"] = grad["total"] * 1
    grad["w"] = grad["product"] * x
    return grad


def backward_by_autograd():
    with ui.record():  # for the Inspector
        nodes = forward(w, b)
    for node in nodes.values():
        node.retain_grad()  # otherwise only w and b keep theirs
    optimizer.zero_grad()
    nodes["loss"].backward()
    return nodes


def values_of(nodes):
    return {name: node.item() for name, node in nodes.items()}


def show(moment, remark, nodes):
    print(f"\n{moment}. {remark}\n{ui.describe(nodes['loss'], names=nodes)}")
    ui.inspect(nodes["loss"], "loss", names=nodes, label=moment)


# 1. The gradients, twice.
nodes = backward_by_autograd()
print("gradient of   by hand   autograd")
for name, grad in backward_by_hand(values_of(nodes)).items():
    print(f"{name:>11} {grad:9.4f} {nodes[name].grad.item():10.4f}")
show("Before the step", "Both passes are done:", nodes)

# 2. One step of SGD takes learning_rate * gradient from w and from b.
optimizer.step()
show("After the step", "Only w and b have changed:", nodes)
show("Both passes again", "The loss is lower:", backward_by_autograd())


# 3. The whole step, recorded as a program that the server can run alone.
@torch.compile
def train_step():
    optimizer.zero_grad()
    loss = forward(w, b)["loss"]
    loss.backward()
    optimizer.step()
    return loss


program = train_step.prepare()
print(f"\nOne step as a program:\n{ui.describe(program)}")
ui.inspect(program, "one step")


# 4. The loss as a function f of w alone, and its slope f', at 100 places.
def curves():
    places = torch.linspace(-2, 2, 100, requires_grad=True)
    f = forward(places, b.detach())["loss"]  # (100,)
    # Each f depends on one place only, so the sum's gradient is every slope.
    (slopes,) = torch.autograd.grad(f.sum(), places)
    return places.tolist(), f.tolist(), slopes.tolist()


# 5. The walk on the canvas. Each `yield` is one move: a node, and what to say.
def walk():
    with torch.no_grad():
        w.fill_(first_w)
        b.fill_(first_b)
    board.trail.clear()
    while True:
        value = values_of(backward_by_autograd())
        board.begin(value, *curves())
        for name in ("product", "total", "guess", "error", "loss"):
            board.values[name] = value[name]
            yield "forward", name
        for name, grad in backward_by_hand(value).items():
            board.grads[name] = grad
            yield "backward", name
        if value["loss"] > 1e-4:
            print(f"step {len(board.trail)}: loss {value['loss']:.4f}")
        optimizer.step()
        board.values.update(w=w.item(), b=b.item())
        yield "update", "w"


def update():
    global moves, move, moved_at
    rate = ui.slider("Learning rate", 0.01, 1.0, learning_rate, step=0.01)
    optimizer.param_groups[0]["lr"] = rate
    pause = 1 / ui.slider("Moves a second", 1, 30, 1)
    due = ui.checkbox("Play", True) and time.monotonic() - moved_at > pause
    if ui.action("Next") or due:
        move, moved_at = next(moves), time.monotonic()
    if ui.action("Start again"):
        moves = walk()
        move, moved_at = next(moves), time.monotonic()


def draw():
    board.draw(*move)


ui.canvas(640, 400)
board = plots.Board(x, y)
moves = walk()
move, moved_at = next(moves), time.monotonic()
