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


def test_each_example_has_a_link_that_opens_it_without_running_it(profile, server):
    examples = server.http.get("/api/v1/examples").json()
    assert len(examples) >= 3
    for example in examples:
        tab = Tab(profile, f"{server.url}/examples/{example['name']}#token={server.token}")
        expect(tab.editor).to_contain_text(example["title"])
        expect(tab.page.get_by_text(server.health["backend"])).to_be_visible()
        expect(tab.page.get_by_test_id("stop")).to_be_disabled()

    tab.choose(examples[0]["title"])
    expect(tab.page).to_have_url(f"{server.url}/examples/{examples[0]['name']}")


@pytest.mark.parametrize("name", ["no_such_thing", "%E0%A4%A"])
def test_an_unknown_example_is_explained_and_another_opens(profile, server, name):
    tab = Tab(profile, f"{server.url}/examples/{name}#token={server.token}")
    expect(tab.notice("example")).to_be_visible()
    expect(tab.editor).to_contain_text("Fit a curve")


def test_the_editor_works_before_python_and_each_file_has_its_own_undo(profile, server):
    tab = Tab(profile, f"{server.url}/examples/curve_fit#token={server.token}")
    tab.type_at_start("# in main\n")
    tab.page.get_by_role("button", name="plots.py").click()
    tab.type_at_start("# in plots\n")
    tab.page.get_by_role("button", name="main.py").click()
    expect(tab.editor).to_contain_text("# in main")
    tab.editor.press("ControlOrMeta+z")
    expect(tab.editor).not_to_contain_text("# in main")
    tab.page.get_by_role("button", name="plots.py").click()
    expect(tab.editor).to_contain_text("# in plots")
    expect(tab.state).to_have_text("loading")


def test_files_can_be_added_and_deleted_and_names_stay_text(profile, server):
    tab = Tab(profile, f"{server.url}/examples/curve_fit#token={server.token}")
    tab.page.get_by_label("New file").click()
    field = tab.page.get_by_label("Name of the new file")
    for name, reason in [("../up.py", "Name a file like"), ("plots.py/inner.py", "taken by plots.py")]:
        field.fill(name)
        field.press("Enter")
        assert reason in field.evaluate("input => input.validationMessage")
    field.fill("<b>bold.py")
    field.press("Enter")
    expect(tab.page.locator(".tab")).to_have_text(["main.py", "plots.py", "<b>bold.py"])

    tab.page.once("dialog", lambda dialog: dialog.accept())
    tab.page.get_by_label("Delete <b>bold.py").click()
    expect(tab.page.locator(".tab")).to_have_text(["main.py", "plots.py"])


def test_files_that_make_no_project_are_refused_with_the_reason(profile, server, tmp_path):
    tab = Tab(profile, f"{server.url}/examples/curve_fit#token={server.token}")
    for files, reason in [
        ({"a.py": b"", "b.py": b""}, "must be called main.py"),
        ({"data.csv": b"1,2"}, "at least one .py file"),
        ({f"{number}.txt": b"" for number in range(201)}, "up to 200 files"),
    ]:
        tab.open_files(files)
        expect(tab.notice(reason)).to_be_visible()
    (tmp_path / "main.py").write_bytes(bytes(21 * 2**20))
    tab.page.get_by_test_id("open-files").set_input_files(tmp_path / "main.py")
    expect(tab.notice("more than 20 MB")).to_be_visible()
    expect(tab.editor).to_contain_text("Fit a curve")


def test_a_phone_shows_every_pane_with_no_sideways_scrolling(new_profile, server):
    phone = new_profile(python=False, viewport={"width": 360, "height": 740}, is_mobile=True)
    tab = Tab(phone, f"{server.url}/examples/curve_fit#token={server.token}")
    expect(tab.editor).to_contain_text("Fit a curve")
    for name in ("run", "stop", "canvas", "console", "state"):
        expect(tab.page.get_by_test_id(name)).to_be_in_viewport(ratio=0.99)
    assert tab.page.evaluate("document.documentElement.scrollWidth") == 360
