"""A notebook in a link, an exported site, a lesson and the history."""

import re
import zipfile

import pytest
from playwright.sync_api import expect

from browser.classroom.steps import check_access, hand_in, join, open_as, press
from browser.reading.lessons import code, encoded, expect_picture, markdown, notebook, png, printed, shown
from browser.sharing import make_link, open_share_dialog, post_share
from browser.tab import Tab
from support import people
from support.server import Server

INTRO = markdown("# Lab one\n\n$x^2$ ![map](map.png)")
LIVE = code("import torch\nprint('live', torch.tensor(6).item() * 7)", printed("saved output\n"))
BALLAST = code(
    "plot()", shown({"image/png": encoded(png(12, 12)), "text/plain": "plot", "x/y": "z" * 3 * 2**20})
)


def watch(profile, address):
    """The tab, and the addresses that it asks for."""
    asked = []
    profile.on("request", lambda request: asked.append(request.url))
    return Tab(profile, address), asked


def expect_lab(page):
    expect(page.get_by_role("heading", name="Lab one")).to_be_visible()
    expect(page.locator("math annotation")).to_have_text("x^2")
    expect_picture(page.get_by_alt_text("map"), 5)
    expect(page.get_by_test_id("cell-output").filter(has_text="saved output")).to_be_visible()


def of_python(addresses):
    return [each for each in addresses if re.search("/runtime/|/sandbox/|/runs", each)]


def test_every_kind_of_link_shows_the_outputs_with_no_python(quiet_tab, new_profile, tmp_path):
    tab = quiet_tab
    tab.open_files({"lab.ipynb": notebook(INTRO, LIVE).encode(), "map.png": png(5, 5)})
    expect_lab(tab.page)
    open_share_dialog(tab)
    unstored = tab.dialog.get_by_label("Or store nothing").input_value()
    link = make_link(tab)
    with tab.page.expect_download() as download:
        press(tab, "Export as static files")
    with zipfile.ZipFile(download.value.path()) as archive:
        archive.extractall(tmp_path)

    for address in (link, unstored, link.replace("/s/", "/embed/"), (tmp_path / "index.html").as_uri()):
        reader, asked = watch(new_profile(), address)
        expect_lab(reader.page)
        expect(reader.page.get_by_test_id("go-live")).to_have_count(int(address.startswith("http")))
        assert of_python(asked) == reader.errors == []
    assert all(each.startswith(("file:", "data:")) for each in asked)


@pytest.mark.long
def test_a_large_notebook_is_shared_but_not_with_the_token_in_an_output(quiet_tab, new_profile, server):
    tab = quiet_tab
    leak = code("print(secret)", printed(server.token))
    tab.open_files({"leak.ipynb": notebook(BALLAST, leak).encode()})
    tab.wait_until_saved()
    open_share_dialog(tab)
    press(tab, "Store and make a link")
    expect(tab.dialog.get_by_role("alert")).to_contain_text(
        "an output of leak.ipynb would give away your token"
    )
    tab.page.keyboard.press("Escape")

    tab.open_files({"lab.ipynb": notebook(INTRO, LIVE, BALLAST).encode(), "map.png": png(5, 5)})
    expect_lab(tab.page)
    tab.wait_until_saved()
    open_share_dialog(tab)
    link = make_link(tab)
    for address in (link, link.replace("/s/", "/embed/")):
        reader = Tab(new_profile(), address)
        expect_lab(reader.page)
        expect_picture(reader.page.get_by_alt_text("plot"), 12)


@pytest.mark.long
def test_run_it_live_runs_the_notebook_that_is_shown(new_profile, server):
    files = {
        "main.py": "1 / 0",
        "lab.ipynb": notebook(INTRO, LIVE, code("import ui\nui.clear('#123456')")),
        "map.png": {"base64": encoded(png(5, 5))},
    }
    share, profile = post_share(server, files=files, open="lab.ipynb"), new_profile()
    stranger = Tab(profile, share["url"])
    stranger.page.get_by_test_id("go-live").click()
    expect(stranger.page.get_by_role("button", name="download the project")).to_be_visible()
    expect_lab(stranger.page)
    stranger.page.close()

    for address in (f"{share['url']}#token={server.token}", share["embed_url"]):
        tab = Tab(profile, address)
        expect_lab(tab.page)
        tab.page.get_by_test_id("go-live").click()
        expect(tab.page.get_by_test_id("cell-output").first).to_have_text("live 42")
        tab.wait_for_pixels("#123456")
        expect(tab.state).to_have_text("finished")
        expect(tab.page.get_by_test_id("go-live")).to_have_count(0)
        assert not tab.errors
        tab.page.close()


@pytest.mark.long
def test_pictures_in_markdown_that_a_run_wrote_wait_for_a_click(new_profile, server):
    profile, heard = new_profile(), []
    profile.route("https://pictures.test/**", lambda route: (heard.append(1), route.fulfill(body=png(9, 9))))
    tab = Tab(profile, f"{server.url}/examples/curve_fit#token={server.token}")
    tab.run("open('notes.md', 'w').write('# Notes\\n![sent](https://pictures.test/secret.png)')")
    tab.wait_until_saved()
    tab.page.reload()
    tab.show_files()
    tab.row("notes.md").click()
    press(tab, "Preview", tab.page)
    expect(tab.dialog.get_by_role("heading", name="Notes", exact=True)).to_be_visible()
    ask = tab.dialog.get_by_role("button", name="show pictures from pictures.test")
    expect(ask).to_be_visible()
    assert not heard
    ask.click()
    expect_picture(tab.dialog.get_by_alt_text("sent"), 9)


@pytest.mark.long
def test_a_teacher_reads_a_notebook_with_its_outputs_and_by_its_changes(new_profile, tmp_path):
    exercise = notebook(INTRO, LIVE, code("answer = None"), BALLAST)
    with Server("--data-dir", str(tmp_path)) as school:
        files = {"lab.ipynb": exercise, "map.png": {"base64": encoded(png(5, 5))}}
        lesson = people.make_link(school, "lessons", files=files, entry="lab.ipynb")
        student = join(new_profile(), lesson, "Ann")
        expect_lab(student.page)
        student.wait_until_saved()
        student.page.get_by_text("answer = None").click()
        student.page.keyboard.press("ControlOrMeta+a")
        student.page.keyboard.insert_text("answer = 6 * 7; answer")
        student.page.keyboard.press("Control+Enter")
        expect(student.page.get_by_test_id("cell-output").filter(has_text="42")).to_be_visible()
        student.wait_until_saved()
        student.page.reload()
        expect_lab(student.page)
        hand_in(student)

        def expect_changes(tab):
            changes = tab.dialog.locator(".reading")
            expect(changes.locator("h4")).to_have_text(["Cell 3: edited"])
            expect(changes.locator("del, ins")).to_have_text(["- answer = None", "+ answer = 6 * 7; answer"])
            expect(changes.get_by_test_id("cell-output")).to_have_text("42")
            check_access(tab)

        teacher = open_as(new_profile(python=False), f"{school.url}/class#token={school.token}")
        press(teacher, "Week 1")
        expect(teacher.dialog.get_by_text("finished", exact=True)).to_be_visible()
        for read in (lambda: press(teacher, "Ann"), lambda: teacher.pick("More for Ann", "Read their copy")):
            read()
            expect_lab(teacher.dialog)
            expect(teacher.dialog.get_by_test_id("cell-output").nth(1)).to_have_text("42")
            teacher.dialog.get_by_label("Show", exact=True).select_option("changes")
            expect_changes(teacher)
            press(teacher, "Back")

        student.pick("This project", "History")
        student.dialog.get_by_role("list", name="Versions").get_by_role("button").last.click()
        student.dialog.get_by_label("File").select_option("lab.ipynb")
        student.dialog.get_by_label("Show", exact=True).select_option("present")
        expect(student.dialog.locator("del, ins")).to_have_text(
            ["- answer = 6 * 7; answer", "+ answer = None"]
        )
        assert teacher.errors == student.errors == []
