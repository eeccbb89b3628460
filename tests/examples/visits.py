"""Runs each example in a browser until it has something to show: for a test, and for the thumbnails."""

import math
import re

from playwright.sync_api import expect

from browser.tab import PATIENCE_MS
from examples.handwriting import scribbles

# What it has printed by then.
MOMENTS = {
    "curve_fit": "step 250",
    "first_network": "The output gives it a weight",
    "backpropagation": "step 1:",
    "classifier_lab": "epoch   64",
    "prepared_spirals": "step  500",
    "digit_reader": "step 200",
    "tiny_transformer": "step  300",
    "transfer_learning": "step  50",
    "small_gpt": "80 tokens",
    "lora": "step  40",
    "latent_map": "step 1000",
    "diffusion": "step  549",
    "cart_pole": "update  20",
    "data_parallel": "threshold",
    "federated": "round   5",
    "mixed_precision": "mixed: step",
    "training_loop": "sorted perfectly",
}


def visit(tab, server, name):
    # The tab has opened a link with the token, and leaving too soon would cut its signing in short.
    expect(tab.page.get_by_role("button", name="[owner]")).to_be_visible(timeout=PATIENCE_MS)
    tab.page.goto(f"{server.url}/examples/{name}")
    tab.start()
    if name == "first_network":
        tab.wait_for_end()
        last = tab.page.get_by_test_id("cell").nth(7)
        last.scroll_into_view_if_needed()
        expect(last).to_contain_text(MOMENTS[name])
        return
    tab.wait_for_output(MOMENTS[name], patience=5 * PATIENCE_MS)
    if name == "transfer_learning":
        angles = [math.tau * point / 20 for point in range(21)]
        body = [(445 + 88 * math.cos(angle), 194 + 51 * math.sin(angle)) for angle in angles]
        tail, eye = [(533, 194), (590, 143), (590, 245), (533, 194)], [(392, 181), (398, 181)]
        for count, stroke in enumerate([body, tail, eye], 1):
            draw(tab, [stroke])  # the script does not see the pointer until it has answered
            answers = re.compile(f"(That looks like.*){{{count}}}", re.DOTALL)
            expect(tab.console).to_contain_text(answers, timeout=PATIENCE_MS)
        assert tab.output.rstrip().endswith("That looks like a fish."), tab.output
    if name == "digit_reader":
        three = next(strokes for digit, strokes in scribbles(20, 44, 344, seed=2) if digit == 3)
        draw(tab, three)
        tab.wait_for_output("step 300")


def draw(tab, strokes):
    """Strokes are in the units of a canvas that is 640 wide."""
    box, mouse = tab.canvas.bounding_box(), tab.page.mouse
    scale = box["width"] / 640
    for stroke in strokes:
        for index, (x, y) in enumerate(stroke):
            mouse.move(box["x"] + scale * x, box["y"] + scale * y)
            if index == 0:
                mouse.down()
            tab.page.wait_for_timeout(50)  # a hand's pace: the script looks at the pointer once a frame
        mouse.up()
