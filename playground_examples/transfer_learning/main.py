"""Learn from a few pictures

A ResNet that knows ImageNet's photographs learns four kinds of doodle from
three pictures of each, and then names yours. It downloads 47 MB of weights.

Only one new layer is trained, on what the frozen network sees. Beside it, the
same network with random weights shows what the photographs were worth.
"""

import doodles
import plots
import torch
import ui
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import nn
from torch.nn import functional as F
from torchvision.models import resnet18

steps = 50
learning_rate = 0.0005
most_pictures = 6  # of each kind, to learn from
test_pictures = 20  # of each kind

kinds = doodles.KINDS
mean = torch.tensor([0.485, 0.456, 0.406]).view(3, 1, 1)  # ImageNet's colours
spread = torch.tensor([0.229, 0.224, 0.225]).view(3, 1, 1)


def frozen_resnet(weights=None):
    network = resnet18()
    if weights:
        network.load_state_dict(weights)
    network.fc = nn.Identity()  # without ImageNet's 1,000 classes
    return network.eval().requires_grad_(False)


torch.manual_seed(0)
weights = hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")
networks = {
    "pretrained": frozen_resnet(load_file(weights)),
    "random": frozen_resnet(),
}


def features_of(pictures):
    """(B, 3, H, W) -> (2, B, 512): what each of the two networks sees."""
    pictures = (pictures - mean) / spread
    return torch.stack([network(pictures) for network in networks.values()])


# Picture number i is of the kind i % 4.
pool = doodles.sketch(most_pictures)
tests = doodles.sketch(test_pictures)
test_labels = torch.arange(len(tests)) % len(kinds)
pool_features, test_features = features_of(pool), features_of(tests)
yours = []  # each a picture, its kind and its features


def start(count):
    """New heads, for the first `count` pictures of each kind, and yours."""
    global shown, labels, features, centre, scale, heads, optimizer, step
    count *= len(kinds)
    shown = [(pool[index], index % len(kinds)) for index in range(count)]
    shown += [(picture, kind) for picture, kind, _ in yours]
    shown = [(F.avg_pool2d(picture, 2), kind) for picture, kind in shown]
    labels = torch.tensor([kind for _, kind in shown])
    features = [pool_features[:, :count], *(seen for *_, seen in yours)]
    features = torch.cat(features, 1)
    centre = features.mean(1, keepdim=True)
    scale = (features - centre).std((1, 2), keepdim=True)
    heads = nn.ModuleList(nn.Linear(512, len(kinds)) for _ in networks)
    optimizer = torch.optim.SGD(heads.parameters(), learning_rate, momentum=0.9)
    step = 0


def scores(seen):
    """(2, B, 512) -> (2, B, kinds)"""
    seen = (seen - centre) / scale
    return torch.stack([head(seen[index]) for index, head in enumerate(heads)])


def examine():
    global guesses, accuracies
    guesses = scores(test_features).argmax(2)  # (2, tests)
    accuracies = (guesses == test_labels).float().mean(1).tolist()
    for name, accuracy in zip(networks, accuracies, strict=True):
        ui.log(f"test accuracy/{name}", accuracy, step)
    if step in (0, steps):
        pretrained, random = accuracies
        print(
            f"{len(shown)} pictures, step {step:3d}   "
            f"pretrained {pretrained:.0%}   random {random:.0%}"
        )


def train():
    global step
    if step == 0:
        examine()
    losses = [F.cross_entropy(each, labels) for each in scores(features)]
    optimizer.zero_grad()
    sum(losses).backward()
    optimizer.step()
    step += 1
    for name, loss in zip(networks, losses, strict=True):
        ui.log(f"loss/{name}", loss, step)
    examine()


strokes = []  # each a list of (x, y), from -1 to 1
drawing = chances = settings = None
pen_down = False


def on_click(x, y):
    global pen_down
    place = plots.on_pad(x, y)
    pen_down = max(map(abs, place)) < 1
    if pen_down:
        strokes.append([place])


def update():
    global pen_down, drawing, chances, settings
    count = ui.slider("Pictures of each kind", 1, most_pictures, 3)
    kind = kinds.index(ui.select("Your doodle is a", kinds))
    if ui.action("Learn from your doodle") and drawing:
        yours.append((drawing[0], kind, drawing[1]))
        strokes.clear()
    if settings != (count, len(yours)):
        settings = count, len(yours)
        start(count)
    is_training = step < steps
    if is_training:
        train()

    x, y, down = ui.mouse()
    if not strokes:
        drawing, chances, pen_down = None, None, False
    elif pen_down and (place := plots.on_pad(x, y)) != strokes[-1][-1]:
        strokes[-1].append(place)
    is_new = pen_down and not down
    if is_new:
        picture = doodles.picture_of(strokes)
        drawing, pen_down = (picture, features_of(picture[None])), False
    if drawing and (is_new or is_training):
        chances = scores(drawing[1])[0, 0].softmax(0).tolist()
    if is_new:
        print(f"That looks like a {kinds[chances.index(max(chances))]}.")


def draw():
    ui.clear(plots.BACK)
    plots.lessons(shown, kinds)
    if plots.pad(strokes, chances, kinds):
        strokes.clear()
    plots.exam(samples, guesses, accuracies, len(tests), kinds)


samples = list(F.avg_pool2d(tests[:6], 2))
ui.canvas(640, 400)
