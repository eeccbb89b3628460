"""The scrubber, used as a person would: in a script, in the classifier lab and in a notebook."""

import re
import textwrap

import pytest
from playwright.sync_api import expect

from browser.app.test_access import PHONE, findings
from browser.notebook.cells import Editor, code
from browser.prompt import ask
from browser.sharing import make_link, open_share_dialog
from browser.tab import Tab
from support.server import wait_until

SETUP = """import torch, ui
torch.manual_seed(0)
x = torch.randn(32, 2)
y = x @ torch.tensor([[2.0], [-3.0]])
model = torch.nn.Linear(2, 1)
optimizer = torch.optim.SGD(model.parameters(), lr=ui.slider("Rate", 0.01, 2.0, 1.0))
history = ui.history(model, optimizer)
"""
LOOP = """for step in range(1, 301):
    optimizer.zero_grad()
    loss = torch.nn.functional.mse_loss(model(x), y)
    loss.backward()
    optimizer.step()
    ui.log("loss", loss, step)
print("loss", round(loss.item(), 4))
"""


def scrub(place, *keys, shows):
    for key in keys:
        place.get_by_label("Rewind").press(key)
    expect(place.get_by_test_id("history")).to_have_attribute("data-shown", shows)


def set_rate(place, value):
    place.get_by_label("Value of Rate").fill(value)
    place.get_by_label("Value of Rate").press("Enter")


def branch(place):
    place.get_by_role("button", name="Branch from here").click()


def expect_both_runs(page):
    rows = page.get_by_test_id("run-row")
    expect(rows).to_have_count(2)
    expect(rows.last).to_contain_text("NaN")
    expect(rows.first).to_contain_text(re.compile(r"0\.1.*e-\d+ at 300"))


def test_a_diverged_run_is_rewound_branched_at_a_lower_rate_and_shared_with_both_lines(new_profile, server):
    tab = Tab(new_profile(), f"{server.url}/examples/curve_fit#token={server.token}")
    page, bar = tab.page, tab.page.get_by_test_id("history")
    assert "loss nan" in tab.run(SETUP + "ui.inspect(model)\n" + LOOP)
    expect(bar).to_contain_text("step 300 of 300")
    scrub(page, "Home", "ArrowRight", shows="10")
    expect(bar).to_contain_text(
        "Rewinds model, optimizer and the random generators. Not rewound: a running for"
    )
    assert ask(tab, "history.step, model.weight.isfinite().all().item()") == "(10, True)"
    page.get_by_role("button", name="Inspector").click()
    expect(page.locator(".stage-panel")).to_contain_text("step 10")
    page.get_by_role("button", name="Charts", exact=True).click()
    page.get_by_title("Save this step as a checkpoint").click()
    expect(bar).to_contain_text("Saved as checkpoint-10.pt")
    assert findings(tab) == []
    scrub(page, "End", shows="end")
    assert (
        ask(tab, "model.weight.isnan().all().item(), torch.load('checkpoint-10.pt')['step']") == "(True, 10)"
    )

    scrub(page, "Home", "ArrowRight", shows="10")
    set_rate(page, "0.1")
    expect(page.locator(".cm-notice")).to_contain_text("The loss is")
    branch(page)
    tab.wait_for_output("loss 0.0\n")
    expect(page.locator(".cm-notice")).to_have_count(0)
    tab.wait_for_end()
    expect(bar).to_contain_text("step 300 of 300")
    expect_both_runs(page)
    assert "checkpoint-10.pt" in tab.export()

    open_share_dialog(tab)
    friend = Tab(new_profile(python=False), make_link(tab))
    expect_both_runs(friend.page)
    assert tab.errors == friend.errors == []


@pytest.mark.long
def test_a_main_that_has_returned_goes_on_from_a_branch_with_what_its_inner_functions_share(tab):
    body = f"{SETUP}report = lambda: print('at', step, history.step)\n{LOOP}report()\n"
    assert "loss nan\nat 300 300" in tab.run(f"def main():\n{textwrap.indent(body, '    ')}main()\n")
    scrub(tab.page, "Home", "ArrowRight", shows="10")
    assert ask(tab, "model.weight.isfinite().all().item()") == "True"
    set_rate(tab.page, "0.1")
    branch(tab.page)
    tab.wait_for_output("loss 0.0\nat 300 300")
    tab.wait_for_end()


@pytest.mark.long
def test_the_lab_is_scrubbed_by_dragging_and_recovers_from_blowing_up(new_profile, server):
    tab = Tab(new_profile(), f"{server.url}/examples/classifier_lab#token={server.token}")
    page, bar = tab.page, tab.page.get_by_test_id("history")
    tab.start()
    page.get_by_label("Activation").select_option("Linear")
    page.get_by_label("Data set").select_option("Slope (regression)")
    page.get_by_label("Learning rate").select_option("0.0001")
    page.get_by_role("button", name="Restart, same weights").click()
    wait_until(lambda: ask(tab, "settings.learning_rate < 0.001 and step > 400") == "True")
    page.get_by_label("Learning rate").select_option("10")
    expect(page.locator(".chart-legend b").first).to_have_text("NaN")
    page.get_by_label("Train", exact=True).uncheck()
    blown_up = tab.canvas.screenshot()

    box = page.get_by_label("Rewind").bounding_box()
    page.mouse.move(box["x"] + box["width"] - 5, box["y"] + box["height"] / 2)
    page.mouse.down()
    page.mouse.move(box["x"], box["y"] + box["height"] / 2, steps=20)
    page.mouse.up()
    scrub(page, "ArrowRight", shows=re.compile(r"[1-9]\d*"))
    assert tab.canvas.screenshot() != blown_up
    assert ask(tab, "step, losses[-1][1] < 9") == f"({bar.get_attribute('data-shown')}, True)"
    page.set_viewport_size(PHONE["viewport"])
    expect(tab.canvas).to_be_in_viewport(ratio=0.99)
    expect(page.get_by_label("Rewind")).to_be_in_viewport(ratio=0.99)
    assert page.locator(".stage-place").bounding_box()["height"] > 500
    for width, height in ((1440, 900), (1280, 800)):
        page.set_viewport_size({"width": width, "height": height})
        expect(page.locator(".chart-plot")).to_be_in_viewport(ratio=0.99)
    page.get_by_label("Learning rate").select_option("0.01")
    page.get_by_label("Train", exact=True).check()
    branch(page)
    wait_until(lambda: ask(tab, "losses[-1][1] < 0.01") == "True")
    expect(page.get_by_test_id("run-row").first).to_contain_text("0.01")
    assert not tab.errors and "Traceback" not in tab.output


@pytest.mark.long
def test_a_cell_is_paused_by_its_scrubber_and_branched_while_it_runs_or_afterwards(tab):
    slow = LOOP.replace("range(1, 301)", "history.until(300)").replace("loss, step)", "loss, step + 1)")
    slow = slow.replace("    loss.backward()", "    loss.backward(), __import__('time').sleep(0.03)")
    editor = Editor(tab, code(SETUP), code(slow))
    tab.start()
    setup, training = editor.output(1), editor.output(2)
    expect(training.get_by_test_id("history")).to_contain_text(re.compile(r"of [3-9]\d"))
    scrub(training, "Home", "ArrowRight", shows="10")
    set_rate(setup, "0.1")
    branch(training)
    expect(training).to_contain_text("loss 0.0\n")
    tab.wait_for_end()
    scrub(training, "End", "ArrowLeft", shows="290")
    branch(training)
    expect(training).to_contain_text(re.compile(r"loss 0\.0\s.*loss 0\.0\s", re.DOTALL))
    tab.wait_for_end()
