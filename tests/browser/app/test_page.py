"""The token, links and the editor. None of them waits for Python, so here it never arrives."""

import pytest
from playwright.sync_api import expect

from browser.tab import Tab


@pytest.fixture
def profile(new_profile):
    return new_profile(python=False)


def test_the_token_leaves_the_address_and_is_remembered(profile, server):
    tab = Tab(profile, f"{server.url}/examples/curve_fit#token={server.token}")
    expect(tab.page).to_have_url(f"{server.url}/examples/curve_fit")
    again = Tab(profile, f"{server.url}/examples/curve_fit")
    expect(again.page.get_by_text(server.health["backend"])).to_be_visible()
    expect(again.page.get_by_role("alert")).to_have_count(0)


def test_a_visitor_without_the_token_can_read_and_is_told_how_to_get_in(profile, server):
    tab = Tab(profile, server.url)
    expect(tab.editor).to_contain_text("Fit a curve")
    expect(tab.notice("open the link ending in #token=")).to_be_visible()
    assert "#token=" in tab.run(ending="failed")

    tab.page.get_by_label("Link or token").fill("a guess, naïvely")
    tab.page.get_by_role("button", name="Connect").click()
    expect(tab.notice("did not accept")).to_be_visible()

    tab.page.get_by_label("Link or token").fill(server.link)
    tab.page.get_by_role("button", name="Connect").click()
    expect(tab.page.get_by_text(server.health["backend"])).to_be_visible()
    expect(tab.page.get_by_role("alert")).to_have_count(0)


def test_the_gallery_links_to_each_example_and_opens_it_without_running_it(quiet_tab, server):
    tab, examples = quiet_tab, server.http.get("/api/v1/examples").json()
    tab.page.keyboard.press("ControlOrMeta+o")
    cards = tab.dialog.get_by_role("link").evaluate_all(
        "links => links.map((link) => [link.pathname, link.querySelector('img')?.getAttribute('src') ?? null])"
    )
    assert cards == [[f"/examples/{example['name']}", example["thumbnail"]] for example in examples]
    tab.page.keyboard.press("Escape")

    tab.choose(examples[-1]["title"])
    expect(tab.page).to_have_url(f"{server.url}/examples/{examples[-1]['name']}")
    tab.page.reload()
    expect(tab.editor).to_contain_text(examples[-1]["title"])
    expect(tab.page.get_by_text(server.health["backend"])).to_be_visible()
    expect(tab.page.get_by_test_id("stop")).to_be_disabled()


@pytest.mark.parametrize("name", ["no_such_thing", "%E0%A4%A"])
def test_an_unknown_example_is_explained_and_another_opens(profile, server, name):
    tab = Tab(profile, f"{server.url}/examples/{name}#token={server.token}")
    expect(tab.notice("example")).to_be_visible()
    expect(tab.editor).to_contain_text("Fit a curve")


def test_the_editor_works_before_python_and_each_file_has_its_own_undo(quiet_tab):
    tab = quiet_tab
    tab.open("# first", plots="# second")
    expect(tab.tabs).to_have_text(["main.py", "plots.py"])
    tab.type_at_start("# in main\n")
    tab.tabs.get_by_text("plots.py").click()
    tab.type_at_start("# in plots\n")
    tab.tabs.get_by_text("main.py").click()
    expect(tab.editor).to_contain_text("# in main")
    tab.editor.press("ControlOrMeta+z")
    expect(tab.editor).not_to_contain_text("# in main")
    tab.page.get_by_label("Close main.py").click()
    expect(tab.editor).to_contain_text("# in plots")
    expect(tab.state).to_have_text("loading")


def test_the_theme_and_the_panes_sizes_are_remembered(quiet_tab):
    page = quiet_tab.page
    pane = page.get_by_role("region", name="Editor")
    splitter = page.get_by_role("separator", name="Width of the editor")
    expect(page.locator("html")).to_have_attribute("data-theme", "light")
    page.get_by_label("Switch to dark").click()
    splitter.hover()
    page.mouse.down()
    page.mouse.move(500, 300)
    page.mouse.up()
    dragged = pane.bounding_box()["width"]
    assert dragged == pytest.approx(490, abs=10)
    splitter.press("ArrowRight")

    page.reload()
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
    expect(quiet_tab.name).to_be_visible()
    assert pane.bounding_box()["width"] == pytest.approx(dragged + 28, abs=3)
    page.get_by_label("Give the output the whole window").click()
    expect(pane).to_be_hidden()


def test_a_phone_shows_every_pane_with_no_sideways_scrolling(new_profile, server):
    phone = new_profile(python=False, viewport={"width": 360, "height": 740}, is_mobile=True)
    tab = Tab(phone, f"{server.url}/examples/curve_fit#token={server.token}")
    expect(tab.editor).to_contain_text("Fit a curve")
    for name in ("run", "stop", "canvas", "console", "state"):
        expect(tab.page.get_by_test_id(name)).to_be_in_viewport(ratio=0.99)
    assert tab.page.evaluate("document.documentElement.scrollWidth") == 360

    tab.show_files()
    expect(tab.editor).to_be_hidden()
    tab.row("main.py").click()
    expect(tab.editor).to_be_visible()


def test_the_toolbar_has_room_for_the_name_and_run_at_every_width(quiet_tab):
    page = quiet_tab.page
    quiet_tab.type_at_start("# a change brings one more button\n")
    expect(page.get_by_role("button", name="Original")).to_be_visible()
    for width in (1581, 1440, 1361, 1280, 1001, 971, 901, 821, 600):  # the narrowest of each stage, too
        page.set_viewport_size({"width": width, "height": 800})
        assert quiet_tab.name.bounding_box()["width"] >= 70, width
        run = page.get_by_test_id("run").bounding_box()
        assert run["x"] + run["width"] <= width
