"""Follows docs/learn/first-lesson.md as its reader would: for a test, and for the page's pictures."""

import re

import pytest
from playwright.sync_api import expect

from browser.sharing import colors_at, make_link, open_share_dialog, seek
from browser.tab import Tab
from support.server import ROOT, wait_until

SCRIPT, QUESTION, DRAWING, REWINDING = re.findall(
    r"```python\n(.*?)```", (ROOT / "docs/learn/first-lesson.md").read_text("utf-8"), re.DOTALL
)
_TOMATO = "#ff6347"
_NEW_CREST = [(81, y) for y in range(30, 56)]
"""Where the wave of frequency 2 first peaks, far from the line of frequency 1."""


def follow(new_profile, server, photograph=lambda name, tab: None):
    """Checks what the lesson promises at each step, and calls `photograph` wherever it has a picture."""
    tab = Tab(new_profile(), f"{server.url}/examples/training_loop#token={server.token}")
    tab.choose("Fit a curve")
    expect(tab.name).to_have_text("Fit a curve")
    assert "step 250" in tab.run()
    photograph("lesson-example", tab)

    tab.choose("New project")
    expect(tab.name).to_have_text("Untitled")
    _type(tab, "ControlOrMeta+a", SCRIPT)
    assert float(tab.run().removeprefix("loss ")) < 0.01
    tab.page.get_by_placeholder("Look at a variable").fill(QUESTION.strip())
    tab.page.keyboard.press("Enter")
    answer = wait_until(lambda: re.search(r"item\(\)\n(\S+)\n", tab.output))
    assert float(answer[1]) == pytest.approx(1, abs=0.1)
    photograph("lesson-loss", tab)

    _type(tab, "ControlOrMeta+End", "\n\n" + DRAWING)
    tab.start()
    tab.wait_for_pixels(_TOMATO)
    tab.page.get_by_label("Value of Frequency").fill("2")
    tab.page.keyboard.press("Enter")
    wait_until(lambda: _TOMATO in colors_at(tab.page, _NEW_CREST, units=600), 180)
    wait_until(lambda: _loss(tab) < 0.02, 180)
    tab.stop()
    photograph("lesson-drawing", tab)

    open_share_dialog(tab)
    tab.dialog.get_by_label("Title").fill("Chasing a wave")
    photograph("lesson-share", tab)
    friend = Tab(new_profile(), make_link(tab))
    wait_until(lambda: friend.count_pixels(_TOMATO))
    seek(friend.page, 1000)
    wait_until(lambda: _loss(friend) == _loss(tab))
    photograph("lesson-link", friend)

    tab.page.keyboard.press("Escape")
    _type(tab, "ControlOrMeta+End", "\n\n" + REWINDING)
    tab.start()
    history = tab.page.get_by_test_id("history")
    expect(history).to_contain_text(re.compile(r"of \d{3}"))
    _set_rate(tab, "10")
    wait_until(lambda: _loss(tab) > 10)
    for key in ("Home", "ArrowRight"):
        tab.page.get_by_label("Rewind").press(key)
    _set_rate(tab, "0.01")
    tab.page.get_by_role("button", name="Branch from here").click()
    expect(tab.page.get_by_test_id("run-row").first).to_contain_text("from")
    tab.page.get_by_role("button", name=re.compile(r"^Runs \d")).click()
    wait_until(lambda: _loss(tab) < 0.02, 180)
    tab.stop()
    assert tab.errors == friend.errors == []


def _type(tab, keys, text):
    tab.editor.click()
    tab.page.keyboard.press(keys)
    tab.page.keyboard.insert_text(text)


def _set_rate(tab, text):
    tab.page.get_by_label("Value of Learning rate").fill(text)
    tab.page.keyboard.press("Enter")


def _loss(tab):
    return float(tab.page.locator(".chart-legend b").first.text_content())
