"""A map of all digits

A variational autoencoder squeezes each digit into two numbers, and draws it
back. Point at the map to see the digit that lives there.

It is never told which digit is which: the colours are only for you. The KL
term pulls all codes towards one Gaussian cloud, which leaves no gaps on the
map. Change its weight and see. If a high learning rate wrecks the map, drag
the scrubber back, lower the rate and branch. digits.py credits the data.
"""

import digits
import plots
import torch
import ui
from torch import nn
from torch.nn import functional as F

steps = 4000
steps_per_picture = 10
batch_size = 96

torch.manual_seed(0)
images, labels = digits.load()
train_images, test_images = images.flatten(1).split([4000, 1000])  # (N, 784)


def network(*sizes):
    layers = []
    for layer in map(nn.Linear, sizes, sizes[1:]):
        layers += [layer, nn.SiLU()]
    return nn.Sequential(*layers[:-1])


encoder = network(784, 128, 64, 4)  # a code's mean and log variance
decoder = network(2, 64, 128, 784)  # a logit for each pixel
model = nn.ModuleDict({"encoder": encoder, "decoder": decoder})
optimizer = torch.optim.Adam(model.parameters())
kl_weight = torch.tensor(
    1.0
)  # a tensor, so that a prepared step sees it change


def drawing_error(codes, batch):
    logits = decoder(codes)  # (B, 2) -> (B, 784)
    total = F.binary_cross_entropy_with_logits(logits, batch, reduction="sum")
    return total / len(batch)


@torch.compile
def train_step():
    batch = train_images[torch.randint(len(train_images), (batch_size,))]
    mean, log_variance = encoder(batch).chunk(2, dim=1)  # each (B, 2)
    # The noise is drawn apart, so gradients can flow to the mean and variance.
    codes = mean + (log_variance / 2).exp() * torch.randn_like(mean)
    error = drawing_error(codes, batch)
    kl = (mean**2 + log_variance.exp() - 1 - log_variance).sum(1).mean() / 2
    optimizer.zero_grad()
    (error + kl_weight * kl).backward()
    optimizer.step()
    return error, kl


@torch.compile
@torch.no_grad()
def look():
    codes = encoder(test_images)[:, :2]  # (1000, 2)
    sheet = plots.sheet(decoder(plots.GRID).sigmoid())
    return (
        plots.on_map(codes),
        sheet,
        drawing_error(codes[:200], test_images[:200]),
    )


@torch.compile
@torch.no_grad()
def imagine(code):
    return decoder(code).sigmoid().view(28, 28)


training = train_step.prepare()
colors = [plots.COLORS[label] for label in labels[4000:].tolist()]
step = 0
code = (0.0, 0.0)
picture, imagined = look(), (imagine(torch.tensor(code)), code)
painted = asked = None
training_busy = imagining_busy = False


def update():
    global step, code, asked, training_busy, imagining_busy
    weight = ui.slider("KL weight", 0.1, 30.0, 1.0, log=True)
    learning_rate = ui.slider("Learning rate", 0.0001, 1.0, 0.004, log=True)
    learning = ui.checkbox("Train", True) and step < steps
    code = plots.code_at(*ui.mouse()[:2]) or code
    if (code, step) != asked and not imagining_busy:
        asked, imagining_busy = (code, step), True
        imagine(torch.tensor(code)).submit(on_digit)
    if learning and not training_busy:
        training_busy = True
        kl_weight.fill_(weight)
        optimizer.param_groups[0]["lr"] = learning_rate * (1.1 - step / steps)
        error, kl = training.run(steps_per_picture)
        step += steps_per_picture
        ui.log("drawing error/train", error, step)
        ui.log("KL", kl, step)
        look().submit(on_picture)


def on_picture(result):
    global picture, training_busy
    picture, training_busy = result, False
    ui.log("drawing error/test", result[2], step)
    if step == steps_per_picture or step % 250 == 0:
        print(f"step {step:4d}   test error {result[2].item():.1f}")


def on_digit(result):
    global imagined, imagining_busy
    imagined, imagining_busy = (result, asked[0]), False
    plots.pointed(*imagined)


def draw():
    global painted
    if picture is not painted:
        painted = picture
        plots.maps(*picture[:2], colors, step)
        plots.pointed(*imagined)


ui.canvas(640, 400)
ui.history(model, optimizer, "step", "picture", "imagined", every=10)
ui.inspect(model, "autoencoder")
