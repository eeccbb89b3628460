"""Teach a transformer to write

A small GPT reads Alice in Wonderland one character at a time, and writes while
it learns: first noise, then words, then something like sentences.

alice.txt is Lewis Carroll's book of 1865, which is in the public domain. Put
any other text in its place. The network is in model.py.
"""

from pathlib import Path

import plots
import torch
import ui
from model import Transformer
from torch.nn import functional as F

steps = 3000
batch_size = 24
context = 32  # how many characters the network can look back on
learning_rate = 0.008
steps_at_once = 2

text = Path(__file__).with_name("alice.txt").read_text(encoding="utf-8")
text = " ".join(text.split())
alphabet = sorted(set(text))
codes = {character: code for code, character in enumerate(alphabet)}
data = torch.tensor([codes[character] for character in text])
train_data, test_data = data.tensor_split([len(data) * 9 // 10])

torch.manual_seed(0)
model = Transformer(len(alphabet), context, width=64, heads=4, layers=2)
optimizer = torch.optim.AdamW(model.parameters(), lr=learning_rate)


def loss_at(data, starts):
    """At every place of every window, guess the character that comes next."""
    windows = data[starts[:, None] + torch.arange(context + 1)]  # (B, T + 1)
    logits, _ = model(windows[:, :-1])  # (B, T, alphabet)
    return F.cross_entropy(logits.flatten(0, 1), windows[:, 1:].flatten())


@torch.compile
def train_step():
    starts = torch.randint(len(train_data) - context, (batch_size,))
    loss = loss_at(train_data, starts)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    return loss


@torch.compile
@torch.no_grad()
def test_loss():
    starts = torch.linspace(0, len(test_data) - context - 1, 64).long()
    return loss_at(test_data, starts)


recent = data[:context].clone()  # the last characters written
temperature = torch.tensor(
    1.0
)  # a tensor, so that a prepared step sees it change


@torch.compile
@torch.no_grad()
def write():
    """Draw one character, and add it to `recent`."""
    seen = recent.clone()
    logits, attention = model(seen[None])
    chances = (logits[0, -1] / temperature).softmax(0)  # (alphabet,)
    code = torch.multinomial(chances, 1)
    recent.copy_(torch.cat([seen[1:], code]))
    return code, seen, chances, attention[0, :, -1]  # (heads, T)


training, writing = train_step.prepare(), write.prepare()
page = plots.Page(alphabet)
step = 0
waiting = False


def update():
    global step, waiting
    warmth = ui.slider("Temperature", 0.1, 2.0, 0.7, step=0.05)
    learning, going = ui.checkbox("Train", True), ui.checkbox("Write", True)
    if waiting:
        return
    # The first line is written before any training.
    learning = learning and step < steps and (len(page.lines) > 1 or not going)
    if learning:
        rate = learning_rate * min((step + 1) / 20, 1.05 - step / steps)
        optimizer.param_groups[0]["lr"] = rate
        loss = training.run(steps_at_once)
        step += steps_at_once
        if step % 10 == 0:
            ui.log("loss/train", loss, step)
        if step % 100 == 0:
            test_loss().submit(lambda loss, at=step: on_test(loss, at))
    temperature.fill_(warmth)
    count = going * (3 if learning or step == 0 else 1)
    waiting = True
    writing.steps(on_written, [()] * count)


def on_test(loss, at):
    page.loss = loss.item()
    ui.log("loss/test", page.loss, at)
    print(f"step {at:4d}   test loss {page.loss:.3f}")


def on_written(results):
    global waiting
    waiting = False
    for result in results:
        page.add(step, *result)


def draw():
    page.draw(step)


ui.canvas(640, 400)
ui.inspect(model, "transformer")
test_loss().submit(lambda loss: on_test(loss, 0))
