"""Read your handwriting

A convolutional network learns from 4,500 real handwritten digits, and reads
the one that you draw, even while it is still learning.

Your drawing is scaled and centred as the training digits were (see pen.py).
Those are bent at random at each step, so that the network has met more slants
and sizes than their writers gave it. digits.py credits the data.
"""

import digits
import pen
import plots
import torch
import ui
from torch import nn
from torch.nn import functional as F

steps = 800
steps_at_once = 5
batch_size = 64
learning_rate = 0.006

torch.manual_seed(0)
images, labels = digits.load()  # (5000, 1, 28, 28), (5000,)
train_images, test_images = images.split([4500, 500])
train_labels, test_labels = labels.split([4500, 500])

model = nn.Sequential(
    nn.Conv2d(1, 16, 5, stride=2, padding=2),  # -> (B, 16, 14, 14)
    nn.ReLU(),
    nn.Conv2d(16, 32, 3, stride=2, padding=1),  # -> (B, 32, 7, 7)
    nn.ReLU(),
    nn.Conv2d(32, 64, 3, stride=2, padding=1),  # -> (B, 64, 4, 4)
    nn.ReLU(),
    nn.Flatten(),
    nn.Linear(64 * 4 * 4, 10),
)
optimizer = torch.optim.Adam(model.parameters(), lr=learning_rate)
# How far each number of a 2x3 affine map strays: stretch, slant and shift.
wobble = torch.tensor([[0.17, 0.2, 0.07], [0.12, 0.08, 0.07]])


def bend(batch):
    maps = torch.eye(2, 3) + wobble * torch.randn(len(batch), 2, 3)
    places = F.affine_grid(maps, batch.shape, align_corners=False)
    return F.grid_sample(batch, places, align_corners=False)


@torch.compile
def train_step():
    rows = torch.randint(len(train_images), (batch_size,))
    loss = F.cross_entropy(model(bend(train_images[rows])), train_labels[rows])
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    return loss


@torch.compile
@torch.no_grad()
def examine():
    guesses = model(test_images).argmax(1)  # (500,)
    return (guesses == test_labels).float().mean(), guesses


@torch.compile
@torch.no_grad()
def read(dots):
    image = test_images[3:4] if dots is None else pen.to_image(dots)
    features = model[:2](image)  # (1, 16, 14, 14)
    chances = model[2:](features).softmax(1)  # (1, 10)
    return image[0, 0], features[0] / features.max(), chances[0]


training = train_step.prepare()  # it draws its batches on the server
step = 0
strokes = []  # each a list of (x, y)
exam = reading = asked = answer = None
training_busy = reading_busy = pen_down = False


def train():
    global step, training_busy
    if step % 25 == 0:
        examine().submit(lambda result, at=step: on_exam(result, at))
    training_busy = True
    if step < steps:
        optimizer.param_groups[0]["lr"] = learning_rate * (1 - step / steps)
        training.run(steps_at_once).submit(on_trained)
    else:
        ui.inspect(model, "network")


def on_trained(loss):
    global step, training_busy
    step, training_busy = step + steps_at_once, False
    ui.log("loss", loss, step)


def on_exam(result, at):
    global exam
    exam = result
    ui.log("test accuracy", result[0], at)
    if at % 100 == 0:
        print(f"step {at:3d}   test accuracy {result[0].item():.1%}")


def on_read(result):
    global reading, reading_busy, answer
    reading, reading_busy = result, False
    chances = result[2].tolist()
    best = chances.index(max(chances))
    _, ends, drawing = asked
    if ends and not drawing and answer != (best, ends):
        answer = best, ends
        print(f"That looks like {'an' if best == 8 else 'a'} {best}.")


def on_click(x, y):
    global pen_down
    pen_down = plots.on_pad(x, y) == (x, y)
    if pen_down:
        strokes.append([(x, y)])


def update():
    global pen_down, reading_busy, asked
    x, y, down = ui.mouse()
    if pen_down and (place := plots.on_pad(x, y)) != strokes[-1][-1]:
        strokes[-1].append(place)
    pen_down = pen_down and down

    # Read again when the network or the drawing has changed.
    question = step, [stroke[-1] for stroke in strokes], pen_down
    if question != asked and not reading_busy:
        asked, reading_busy = question, True
        dots = (
            torch.tensor(pen.dots_along(strokes)).float() if strokes else None
        )
        read(dots).submit(on_read)
    if not training_busy:
        train()


def draw():
    global pen_down
    plots.pad(strokes)
    if plots.clear_button():
        strokes.clear()
        pen_down = False
    if reading and exam:
        plots.reading(*reading)
        plots.exam(*exam, samples, step, steps)


samples = list(test_images[:20, 0].clone())  # 0 to 9, twice
ui.canvas(640, 400)
