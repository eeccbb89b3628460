"""Classifier lab

Choose the data, build a network and watch every neuron learn, with no code to
write. Click the map to add points of your own.

Point at a neuron to enlarge it, or at a line to read its weight. Drag a line
up or down to change that weight. Some things to try:

- Solve the rings with no hidden layer, by choosing the right features.
- Overfit: little training data, much noise, a large network. Then cure it
  with L2 or dropout.
- Change the optimizer and press "Restart, same weights" for a fair race.
- Raise the learning rate until the loss blows up. Drag the scrubber back,
  lower the rate, and press "Branch from here".
"""

import data
import plots
import torch
import ui
from controls import read_controls
from network import Network, penalty

settings = None  # what the controls said last
data_seed = weight_seed = 0
added = []  # (x, y, class) for each click on the map
losses, earlier = [], []  # (epoch, train loss, test loss): this run, the last
picture = held = None
waiting = False


def restart():
    """One seed gives the same first weights and the same batches."""
    global model, optimizer, epoch, step, losses, earlier
    torch.manual_seed(weight_seed)
    model = Network(**settings.network, outputs=train.outputs)
    optimizer = settings.optimizer(model.parameters())
    earlier = losses if len(losses) > 1 else earlier
    losses, epoch, step = [], 0.0, 0


def train_step():
    rows = torch.randint(len(train.places), (settings.step["batch_size"],))
    output = model(train.places[rows], settings.step["dropout"])[-1]
    loss = train.loss(output, rows)
    optimizer.zero_grad()
    (loss + penalty(model, *settings.step["penalty"])).backward()
    optimizer.step()
    return loss


@torch.no_grad()
def look():
    """All that a picture needs. These losses have no dropout or penalty."""
    return {
        "train": train.score(model(train.places)[-1]),
        "test": test.score(model(test.places)[-1]),
        "map": plots.shade(model(plots.FINE)[-1], settings.discrete),
        "neurons": plots.maps(model(plots.COARSE)),
        "weights": [layer.weight for layer in model.layers],
        "biases": [layer.bias for layer in model.layers],
    }


def follow_controls():
    """Redo only what a change calls for. True if the picture is out of date."""
    global settings, data_seed, weight_seed, train, test, optimizer
    global training, looking
    old, settings = settings, read_controls(len(added))
    data_seed += settings.new_data
    weight_seed += settings.new_weights

    def changed(*parts):
        return not old or any(vars(old)[p] != vars(settings)[p] for p in parts)

    if settings.new_data or (old and old.data["kind"] != settings.data["kind"]):
        added.clear()
    new_problem = changed("data") or settings.new_data
    if new_problem or changed("clicks"):
        train, test = data.make(**settings.data, seed=data_seed, added=added)
    new_network = changed("network") or model.outputs != train.outputs
    if fresh := new_problem or new_network or settings.restart:
        restart()
    elif changed("optimizer"):
        optimizer = settings.optimizer(model.parameters())
    optimizer.param_groups[0]["lr"] = settings.learning_rate

    # Each is recorded once, then replayed on the server with no Python.
    if fresh or changed("clicks", "optimizer", "step"):
        training = torch.compile(train_step).prepare()
    if stale := fresh or changed("clicks", "discrete"):
        looking = torch.compile(look).prepare()
    if fresh:  # the scrubber rewinds the model, and the variables named here
        names = "optimizer", "settings", "step", "epoch", "losses", "picture"
        ui.history(model, *names)
    return stale


def update():
    global waiting, epoch, step, held
    if waiting:
        return
    stale = follow_controls()
    # A new network is drawn once before it learns.
    steps = settings.steps if losses else 0
    if steps:
        training.run(steps)
        step += steps
        epoch += steps * settings.step["batch_size"] / len(train.places)
    _, y, down = ui.mouse()
    held = held if down and losses else None
    if held:
        (layer, to, source), weight, first_y = held
        with torch.no_grad():
            model.layers[layer].weight[to, source] = weight + (first_y - y) / 40
    if settings.inspect:
        ui.inspect(model, "network")
    if steps or stale or held:
        waiting = True
        looking.step(on_picture)


def on_picture(result):
    global picture, waiting
    picture, waiting = plots.Picture(result, model, train, test), False
    if losses and epoch == losses[-1][0]:
        return
    scores = result["train"].tolist()[0], result["test"].tolist()[0]
    ui.log("loss/train", scores[0], step)
    ui.log("loss/test", scores[1], step)
    # Each time that the number of epochs doubles.
    if not losses or int(epoch) >= 2 ** int(losses[-1][0]).bit_length():
        print(
            f"epoch {epoch:4.0f}   train {scores[0]:.3f}   test {scores[1]:.3f}"
        )
    losses.append((epoch, *scores))


def on_click(x, y):
    global held
    if picture and (place := plots.place_at(x, y)):
        added.append((*place, settings.brush))
    elif picture and losses and (link := picture.link_at(x, y)):
        held = link, picture.weight(link), y


def draw():
    if picture:
        picture.draw(settings.show_test, held and held[0])
        plots.losses(losses, earlier)


ui.canvas(800, 500)
