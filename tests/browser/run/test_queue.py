"""Runs that wait for a seat on a full server."""

import pytest
from playwright.sync_api import expect

from browser.prompt import ask
from browser.tab import Tab
from support.server import Server

HOLDING = """
import torch
x = torch.zeros(())
print("seated")

def update():
    x.add_(1).item()
"""
SHOWS = """(element, start) => {
    const range = new Range();
    range.setStart(element.firstChild, 0);
    range.setEnd(element.firstChild, start.length);
    return `${range}` === start && range.getBoundingClientRect().right <= element.getBoundingClientRect().right;
}"""


@pytest.mark.long
def test_a_run_shows_its_place_can_be_stopped_there_and_starts_when_a_seat_is_free(new_profile):
    with Server(TORCHYARD_MAX_RUNS="1") as server:
        profile = new_profile(viewport={"width": 340, "height": 640})
        holder, first, second = (
            Tab(profile, f"{server.url}/examples/curve_fit#token={server.token}") for _ in range(3)
        )
        holder.start(HOLDING)
        holder.wait_for_output("seated")
        for place, tab in enumerate((first, second), 1):
            tab.start("import torch\nprint('sum', torch.ones(3).sum().item())")
            expect(tab.state).to_have_text("queued")
            expect(tab.page.get_by_test_id("status")).to_contain_text(f"number {place}")
        assert second.page.get_by_test_id("status").evaluate(SHOWS, "You are number 2 in the queue.")

        first.stop()
        expect(second.page.get_by_test_id("status")).to_contain_text("number 1")
        holder.stop()
        assert "sum 3.0" in second.wait_for_end()
        holder.wait_for_output("gave its seat to one that was waiting, since its code was no longer running")
        assert ask(holder, "x").endswith("NameError: name 'x' is not defined")
        assert "About the last one: This run gave its seat" in holder.output
        assert "sum" not in first.output
        assert not holder.errors + first.errors + second.errors
