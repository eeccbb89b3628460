"""A run in a real browser, behind a proxy that cuts its connections."""

from contextlib import closing

import pytest

from browser.tab import Tab
from support.load import cutter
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
        wait_until(lambda: len(server.engine_pids()) == 2, 15)  # well before a dropped run would expire
