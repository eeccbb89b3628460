"""A server that has a GPU, but cannot use it."""

import sys

import pytest
from playwright.sync_api import expect

from browser.tab import Tab
from support.second_device.card import Card
from support.server import Server


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has CUDA")
@pytest.mark.long
def test_the_page_and_the_terminal_say_why_runs_compute_on_the_cpu(new_profile, tmp_path):
    with Server("--device", "auto", **Card.fitted(tmp_path, fault="old card").environment) as server:
        tab = Tab(new_profile(python=False), f"{server.url}/examples/curve_fit#token={server.token}")
        notice = tab.notice("The GPU cannot be used, so runs compute on the CPU.")
        expect(notice).to_contain_text("has no code for this card")
        assert notice.text_content() in server.output
        expect(tab.page.get_by_text("on CPU")).to_be_visible()
        notice.get_by_role("button", name="Dismiss").click()
        expect(notice).to_have_count(0)
