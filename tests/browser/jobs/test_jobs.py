"""A prepared step, sent from the page as a job or copied as a request."""

import json
import os
import subprocess

import pytest
import torch
from playwright.sync_api import expect

import safetensors.torch
from browser.app.test_access import findings
from browser.tab import Tab

STEPS = 30
MODEL = """
import torch

torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Linear(3, 4), torch.nn.Tanh(), torch.nn.Linear(4, 1))
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)

def train(x):
    optimizer.zero_grad()
    loss = (model(x) - torch.full((1,), 1.0).mean()).square().mean()
    loss.backward()
    optimizer.step()
    return loss

small, large = torch.randn(8, 3), torch.randn(8000, 3)
"""
PREPARING = "step = torch.compile(train).prepare(small)\nbig = torch.compile(train).prepare(large)\n"


def native(data):
    scope = {}
    exec(MODEL, scope)
    losses = [scope["train"](scope[data]).item() for _ in range(STEPS)]
    return pytest.approx(losses, rel=1e-4), scope["model"].state_dict()


def fill(tab, name, steps, title):
    choice = tab.dialog.get_by_label("Prepared step")
    choice.select_option(choice.get_by_text(f"{name}: ").get_attribute("value"))
    tab.dialog.get_by_label("Steps", exact=True).fill(str(steps))
    tab.dialog.get_by_label("Title").fill(title)


@pytest.mark.long
def test_a_prepared_step_becomes_a_request_or_a_job_that_outlives_its_tab(tab, server, tmp_path):
    sender = Tab(tab.page.context, server.url)
    sender.run(MODEL + PREPARING)
    sender.page.get_by_test_id("jobs").click()
    for name, data in (("step", "small"), ("big", "large")):
        fill(sender, name, STEPS, "It's $(touch hit) `é`")
        sender.dialog.get_by_role("button", name="Show as a request").click()
        command = sender.dialog.get_by_label("The request").input_value()
        for file in ("job.json", "job.safetensors") if name == "big" else ():
            with sender.page.expect_download() as download:
                sender.dialog.get_by_role("button", name=file).click()
            download.value.save_as(tmp_path / file)
        assert server.token not in command
        variables = {"PATH": os.environ["PATH"], "TOKEN": server.token}
        sent = subprocess.run(
            ["sh"], input=command.encode(), env=variables, cwd=tmp_path, capture_output=True
        )
        job = server.http.get(f"/api/v1/jobs/{json.loads(sent.stdout)['id']}?wait=120").json()
        assert (job["title"], job["losses"]) == ("It's $(touch hit) `é`", native(data)[0])
    assert findings(sender) == []

    for steps, title in ((STEPS, "<b>Short</b>"), (1_000_000, "Long")):
        sender.dialog.get_by_role("button", name="New job").click()
        fill(sender, "step", steps, title)
        sender.dialog.get_by_role("button", name="Send as a job").click()
        expect(sender.dialog.get_by_test_id("job-progress")).to_be_visible()
    assert sender.output == "" and not sender.errors
    sender.page.close()

    back = Tab(tab.page.context, server.url)
    expect(back.page.get_by_test_id("jobs")).to_contain_text("Jobs")
    expect(back.page.locator(".job-count")).to_be_visible()
    back.page.get_by_test_id("jobs").click()
    back.dialog.get_by_role("button", name="Long").click()
    progress, loss = back.dialog.get_by_test_id("job-progress"), back.dialog.locator(".chart-legend b")
    expect(progress).to_contain_text("Running")
    expect(loss).to_be_visible()
    expect(back.dialog.locator(".chart canvas")).to_be_in_viewport(ratio=0.9)
    expect(progress).not_to_have_text(progress.text_content())
    back.dialog.get_by_role("button", name="Cancel the job").click()
    expect(progress).to_contain_text("Stopped")

    back.dialog.get_by_role("button", name="Your jobs").click()
    back.dialog.get_by_role("button", name="<b>Short</b>").click()
    losses, weights = native("small")
    expect(progress).to_contain_text(f"Finished · {STEPS} of {STEPS} steps")
    assert float(loss.text_content()) == pytest.approx(losses.expected[-1], rel=1e-3)
    assert findings(back) == []
    with back.page.expect_download() as download:
        back.dialog.get_by_role("button", name="Download weights").click()
    torch.testing.assert_close(
        safetensors.torch.load_file(download.value.path()), dict(weights), rtol=1e-4, atol=1e-6
    )
    for path in ("weights.safetensors", "weights-2.safetensors"):
        back.dialog.get_by_role("button", name="Add weights to the project").click()
        usage = back.dialog.get_by_label(f"Added {path}. To use it:").input_value()
        assert f'model.load_state_dict(safetensors.torch.load_file("{path}"))' in usage.splitlines()
    back.page.keyboard.press("Escape")
    expect(back.page.locator(".job-count")).to_have_count(0)
    back.type_at_start(f"{MODEL}{usage}\nprint(model[2].bias.item())\nraise SystemExit\n")
    assert float(back.run()) == pytest.approx(weights["2.bias"].item(), rel=1e-4)
    assert not back.errors
    back.page.close()
