"""The main job: a script that names no device trains from the page, on a server that computes on a GPU."""

import json
import re

import pytest
from playwright.sync_api import expect

from browser.tab import Tab
from support.scripts import native

STEPS = 40

NETWORK = """
import torch
from torch import nn

torch.manual_seed(11)
points = torch.rand(24, 2) * 2 - 1
sides = (points[:, 0] > points[:, 1]).long()
network = nn.Sequential(nn.Linear(2, 12), nn.Tanh(), nn.Linear(12, 2))
optimizer = torch.optim.SGD(network.parameters(), lr=0.3, momentum=0.5)

def learn(batch, labels):
    optimizer.zero_grad()
    loss = nn.functional.cross_entropy(network(batch), labels)
    loss.backward()
    optimizer.step()
    return loss
"""

# One submission at a time, and between steps another that only looks. A key gives the next step a bad label.
PAGE = f"""
import torch, ui
from network import learn, network, points, sides

stepping, looking = torch.compile(learn, training=True), torch.compile(network)
history, guesses, labels, goal, idle = [], [], sides, {STEPS // 2}, True

def stepped(loss):
    history.append(loss.item())
    looking(points).submit(looked)

def looked(scores):
    global idle
    guesses[:], idle = scores.argmax(1).tolist(), True
    if len(history) == goal:
        print("after", goal, "on", submission.backend, history)

def refused(error):
    global idle, labels
    print("refused:", type(error).__name__, error)
    idle, labels = True, sides

def on_key(key):
    global goal, labels
    goal, labels = {STEPS}, sides * 5

def update():
    global idle, submission
    if idle and len(history) < goal:
        idle, submission = False, stepping(points, labels)
        submission.submit(stepped, refused)

def draw():
    ui.clear("#000000")
    for index, (guess, side) in enumerate(zip(guesses, sides.tolist())):
        ui.rect(20 * index, 0, 10, 10, "#00c000" if guess == side else "#c00000")
"""


@pytest.mark.long
def test_a_script_with_callbacks_trains_with_natives_losses_and_outlives_a_bad_label(
    new_profile, second_server
):
    losses = f"print([learn(points, sides).item() for _ in range({STEPS})])"
    right = "print((network(points).argmax(1) == sides).sum().item())"
    expected, right = map(json.loads, native(f"{NETWORK}\n{losses}\n{right}").lines)
    assert expected[-1] < expected[0] / 4

    tab = Tab(new_profile(), f"{second_server.url}/examples/curve_fit#token={second_server.token}")
    expect(tab.page.get_by_text("on Second device")).to_be_visible()
    tab.start(PAGE, network=NETWORK)
    tab.wait_for_output(f"after {STEPS // 2} on")
    tab.canvas.press("x")
    tab.wait_for_output(f"after {STEPS} on")
    assert tab.output.count("refused: IndexError Target 5 is out of bounds.") == 1
    backend, found = re.search(rf"after {STEPS} on (.*) (\[.*\])", tab.output).groups()
    assert backend.endswith("on Second device")
    assert json.loads(found) == pytest.approx(expected, rel=1e-5)
    green, red = tab.count_pixels("#00c000"), tab.count_pixels("#c00000")
    assert green / (green + red) == pytest.approx(right / 24, abs=0.02)
    expect(tab.state).to_have_text("running")
    assert not tab.errors
