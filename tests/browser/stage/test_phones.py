"""A stage on a phone, upright and on its side."""

import pytest
from playwright.sync_api import expect

from browser.sharing import SAMPLE, post_share
from browser.tab import Tab

SCREENS = [(390, 844), (390, 664), (844, 390), (750, 342)]
CROWDED = """
    import ui

    ui.canvas(640, 400)
    ui.clear("#123456")
    for number in range(20):
        ui.slider(f"Knob {number}", 0, 9)
    ui.log("loss", 1)
"""


def check_screens(tab, *parts):
    """The canvas stays whole and large while each of the parts is brought into view."""
    for width, height in SCREENS:
        tab.page.set_viewport_size({"width": width, "height": height})
        for part in parts:
            part.scroll_into_view_if_needed()
            expect(part).to_be_in_viewport(ratio=0.9)
            expect(tab.canvas).to_be_in_viewport(ratio=0.99)
        yield width, tab.canvas.bounding_box()["width"]


@pytest.mark.long
def test_the_canvas_stays_in_sight_while_controls_and_charts_scroll(new_profile, server):
    profile = new_profile(viewport={"width": 390, "height": 844}, is_mobile=True, has_touch=True)
    tab = Tab(profile, f"{server.url}/examples/curve_fit#token={server.token}")
    tab.run(CROWDED)
    knobs = [tab.page.get_by_label(f"Value of Knob {number}", exact=True) for number in (0, 19)]
    for screen, canvas in check_screens(tab, *knobs, tab.page.locator(".chart-legend")):
        assert canvas >= (370 if screen == 390 else 340)

    tab.page.goto(post_share(server, SAMPLE.read_bytes())["url"])
    parts = tab.page.get_by_label("Value of Rate"), tab.page.get_by_test_id("go-live")
    assert all(canvas >= 200 for _, canvas in check_screens(tab, *parts))
