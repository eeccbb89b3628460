"""A run in a real browser, behind a proxy that cuts its connections."""

from contextlib import closing

import pytest
from playwright.sync_api import expect

from browser.tab import Tab
from support.load import cutter
from support.scripts import native
from support.server import Server, wait_until

SCRIPT = """
import sys, torch, ui

def turns():
    total, count = torch.zeros(100_000), 0
    for turn in range(3):
        print("ready", turn)
        yield
        for _ in range(20):
            count += 1
            total += torch.tensor([float(count)] * 1000).repeat(100)
            assert set(total[:20_000].tolist()) == {count * (count + 1) / 2}
    print("total", total.mean().item())
    sys.exit()
"""
A_TURN_FOR_A_LINE = "for _ in turns(): input()"
# Without JSPI there is no input(), and a script hears the page only between frames.
A_TURN_FOR_A_KEY = """
waiting = turns()
next(waiting)
def draw(): ui.clear("#123456")
def on_key(key): next(waiting)
"""


@pytest.mark.long
@pytest.mark.parametrize("jspi", [True, False])
def test_a_run_resumes_after_cuts_and_a_closed_tab_frees_its_seat(new_profile, jspi):
    with Server() as server, closing(cutter.Cutter(server.port)) as proxy:
        tab = Tab(new_profile(jspi=jspi), f"{proxy.address}/examples/curve_fit#token={server.token}")
        tab.start(SCRIPT + (A_TURN_FOR_A_LINE if jspi else A_TURN_FOR_A_KEY))
        for turn, fuse in enumerate([None, ("up", 30_000), ("down", 700_000)]):
            tab.wait_for_output(f"ready {turn}")
            proxy.cut_after(*fuse) if fuse else proxy.cut_now()
            (tab.page.get_by_test_id("prompt") if jspi else tab.canvas).press("Enter")
        assert "total 1830.0" in tab.wait_for_end()
        assert proxy.cuts == 3
        wait_until(lambda: len(server.engine_pids()) == 3)
        tab.page.close()
        wait_until(lambda: len(server.engine_pids()) == 2, 15)


TRAINING = """
import time, torch
torch.manual_seed(0)
model, x = torch.nn.Linear(4, 1), torch.randn(8, 4)
optimizer = torch.optim.Adam(model.parameters())
for step in range(60):
    optimizer.zero_grad()
    loss = model(x).pow(2).mean()
    loss.backward()
    optimizer.step()
    print(step, loss.item())
    time.sleep(0.03)
"""
# The worker's wall clock, which jumps by nine hours when the script prints its tenth step.
SLEEPING_CLOCK = """{
    const [now, post] = [Date.now, MessagePort.prototype.postMessage];
    MessagePort.prototype.postMessage = function (message, ...rest) {
        if (message?.pieces?.some(({ text }) => /^9 /m.test(text))) Date.now = () => now() + 9 * 3600_000;
        return post.call(this, message, ...rest);
    };
}"""


@pytest.mark.long
@pytest.mark.parametrize("jspi", [True, False])
def test_a_run_goes_on_with_natives_numbers_after_a_night_and_a_network_that_wakes_late(
    new_profile, server, jspi
):
    prelude = SLEEPING_CLOCK + (
        "" if jspi else "delete WebAssembly.Suspending; delete WebAssembly.promising;"
    )
    profile = new_profile()
    profile.route(
        "**/worker.js",
        lambda route: route.fulfill(content_type="text/javascript", body=prelude + route.fetch().text()),
    )
    with closing(cutter.Cutter(server.port)) as proxy:
        tab = Tab(profile, f"{proxy.address}/examples/curve_fit#token={server.token}")
        tab.start(TRAINING)
        tab.wait_for_output("\n10 ")
        proxy.is_down = True
        proxy.cut_now()
        expect(tab.notice("Your run waits there")).to_be_visible()
        tab.page.wait_for_timeout(7000)  # longer than a dead server is given
        assert tab.state.text_content() == "running" and "\n59 " not in tab.output
        proxy.is_down = False
        assert tab.wait_for_end().splitlines() == native(TRAINING).lines
        expect(tab.notice("Your run waits there")).to_have_count(0)
