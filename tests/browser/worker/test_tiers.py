"""A prepared step's tier, as the page shows it."""

import shutil

import pytest
from playwright.sync_api import expect

from browser.tab import Tab
from support.server import Server

SCRIPT = """
import time, torch, ui
weight = torch.nn.Parameter(torch.zeros(4))
optimizer = torch.optim.SGD([weight], 0.01)
def step():
    optimizer.zero_grad()
    loss = (weight - 1).square().sum()
    loss.backward()
    optimizer.step()
    return loss
prepared = torch.compile(step).prepare()
prepared.run(100)
while prepared.stats["compiling"]:
    time.sleep(0.3)
    prepared.run(1)
prepared.run(400)
print(prepared.stats["tier_reason"], round(weight.sum().item(), 2))
ui.inspect(prepared)
"""


@pytest.mark.long
@pytest.mark.skipif(shutil.which("g++") is None, reason="needs g++")
def test_the_status_bar_shows_the_tier_and_the_inspector_the_generated_code(new_profile, tmp_path):
    with Server(TORCHYARD_COMPILE="1", TORCHYARD_DATA_DIR=str(tmp_path)) as server:
        tab = Tab(new_profile(), f"{server.url}/examples/curve_fit#token={server.token}")
        tier, inspector = tab.page.get_by_test_id("tier"), tab.page.get_by_test_id("inspector")
        tab.start(SCRIPT)
        expect(tier).to_have_text("compiling")
        expect(tier).to_have_text("compiled", timeout=400_000)
        assert "None 4.0" in tab.wait_for_end()
        expect(inspector).to_contain_text("This step runs as compiled code.")
        tab.page.get_by_role("button", name="Generated code").click()
        expect(inspector).to_contain_text("cpp_fused")
