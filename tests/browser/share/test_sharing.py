"""Links: making them, opening them, and the recordings that they carry."""

import array
import base64
import gzip
import json
import math
import re

import pytest
from playwright.sync_api import expect

from browser.app.test_access import PHONE, findings
from browser.sharing import (
    MARKUP,
    SAMPLE,
    TOUR,
    check_tour,
    colors_at,
    make_link,
    open_share_dialog,
    pack,
    post_share,
    seek,
    unpack,
)
from browser.tab import PATIENCE_MS, Tab
from support.server import Server

LONG_RUN = """
    import time, torch, ui

    ui.canvas(200, 100)
    ui.clear("#000080")
    heavy = torch.zeros(600, 600, dtype=torch.uint8)
    for turn in range(100):
        ui.image(0, 60, 40, 40, heavy)
        ui.rect(2 * turn, 0, 2, 20, "#ff0000")
        for step in range(300 * turn, 300 * turn + 300):
            ui.log("wave", {12_345: 99.0, 20_001: float("nan")}.get(step, step % 7 / 8))
        print(("turn %d " % turn + "." * 90 + "\\n") * 250, end="")
        time.sleep(0.02)
    print("the end")
"""


def fragment(title="Sent", entry="main.py", **files):
    content = json.dumps({"title": title, "entry": entry, "args": [], "files": files}).encode()
    return "#project=1." + base64.urlsafe_b64encode(gzip.compress(content)).decode().rstrip("=")


@pytest.mark.long
def test_a_shared_project_replays_and_then_runs_in_another_profile_after_a_restart(new_profile, tmp_path):
    with Server("--data-dir", str(tmp_path)) as first:
        maker = Tab(new_profile(), f"{first.url}/examples/curve_fit#token={first.token}")
        maker.run(TOUR, notes="# the notes\n")
        maker.page.get_by_label("Value of Rate").fill("0.75")
        maker.page.keyboard.press("Enter")
        open_share_dialog(maker)
        assert first.http.get("/api/v1/shares").json() == []
        maker.dialog.get_by_label("Title").fill(MARKUP)
        maker.dialog.get_by_label("File to open").select_option("notes.py")
        expect(maker.dialog.locator("summary")).to_contain_text("2 files")
        maker.dialog.get_by_label("The files that it wrote").check()
        maker.dialog.get_by_label("Controls that you changed after the run").check()
        link = make_link(maker)
        assert not maker.errors
        maker.page.context.close()

    with Server("--data-dir", str(tmp_path), port=first.port) as second:
        profile, requests = new_profile(), []
        profile.on("request", lambda request: requests.append(request))
        reader = Tab(profile, link)
        check_tour(reader.page)
        expect(reader.name).to_have_text(MARKUP)
        expect(reader.editor).to_have_text("# the notes")
        expect(reader.page.get_by_test_id("replay-note")).to_contain_text("what it wrote: weights.pt")
        assert not [each.url for each in requests if re.search("/runtime/|/sandbox/|/runs", each.url)]
        assert not [each.url for each in requests if "authorization" in each.headers]
        picture = reader.page.locator("meta[property='og:image']").get_attribute("content")
        assert second.http.get(picture).content.startswith(b"\x89PNG")

        reader.page.get_by_test_id("go-live").click()
        expect(reader.notice("Ask the owner for access")).to_be_visible()
        reader.page.get_by_label("Link or token").fill(second.link)
        reader.page.keyboard.press("Enter")
        reader.page.get_by_test_id("go-live").click()
        expect(reader.page.get_by_test_id("replay")).to_have_count(0)
        assert reader.wait_for_end().startswith("step 0 rate 0.75\n")
        assert not reader.errors


@pytest.mark.long
def test_a_long_run_is_thinned_evenly_and_stays_true(tab, server, new_profile):
    tab.run(LONG_RUN)
    tab.type_at_start("# later\n")
    open_share_dialog(tab)
    expect(tab.dialog).to_contain_text("You have changed main.py since this run began")
    expect(tab.dialog.get_by_label("The recorded run")).not_to_be_checked()
    tab.dialog.get_by_label("The recorded run").check()
    link = make_link(tab)
    tab.page.keyboard.press("Escape")

    index, arrays = unpack(server.http.get(link.replace("/s/", "/api/v1/shares/") + "/recording").content)
    assert len(arrays) < 30_000_000  # of the 36 million that were drawn
    (series,) = index["series"]
    start, size = series["points"]
    numbers = array.array("d", arrays[start : start + size])
    values = dict(zip(map(int, numbers[1::3]), numbers[2::3], strict=True))
    assert series["logged"] == 30_000 > 20_000 >= len(values)
    assert values.pop(12_345) == 99 and math.isnan(values.pop(20_001)) and {0, 29_999} <= values.keys()
    assert all(value == step % 7 / 8 for step, value in values.items())
    thirds = [sum(step // 10_000 == third for step in values) for third in range(3)]
    assert max(thirds) < 1.1 * min(thirds)

    reader = Tab(new_profile(python=False, reduced_motion="reduce"), link)
    expect(reader.page.get_by_test_id("replay-note")).to_contain_text("The code was edited after")
    expect(reader.page.get_by_test_id("replay-note")).to_contain_text("of 30,000 values")
    assert reader.output.endswith("." * 90 + "\nthe end\n")
    bars = []
    for place in (1000, 300, 800, 550):
        seek(reader.page, place)
        colors = colors_at(reader.page, [(2 * turn + 1, 10) for turn in range(100)])
        bars.append(colors.count("#ff0000"))
        assert colors == ["#ff0000"] * bars[-1] + ["#000080"] * (100 - bars[-1])
    assert bars[1] < bars[3] < bars[2] < bars[0] == 100


def test_a_link_leaves_the_readers_work_alone_and_an_edit_makes_a_copy(quiet_tab, server):
    tab, files = quiet_tab, {"main.py": "print('theirs')\n", f"{MARKUP.replace('/', '')}.py": "second = 2\n"}
    tab.type_at_start("# mine\n")
    tab.wait_until_saved()
    share = post_share(server, files=files, title="Theirs")
    tab.page.goto(f"{share['url']}?file={list(files)[1]}")
    expect(tab.editor).to_have_text("second = 2")
    expect(tab.tabs.last).to_contain_text("<img src=x")
    expect(tab.console).to_be_empty()
    tab.page.reload()
    expect(tab.name).to_have_text("Theirs")
    tab.type_at_start("# changed\n")
    expect(tab.name).to_have_text("Theirs (my copy)")
    tab.wait_until_saved()
    assert tab.page.url == f"{server.url}/"
    tab.choose("Fit a curve (my copy)")
    expect(tab.editor).to_contain_text("# mine")
    assert server.http.get(f"/api/v1/shares/{share['id']}").json()["files"] == files


def test_the_maker_lists_pins_and_deletes_links_and_gives_no_token_away(new_profile, server):
    profile = new_profile(python=False, permissions=["clipboard-read", "clipboard-write"])
    tab = Tab(profile, f"{server.url}/examples/curve_fit#token={server.token}")
    open_share_dialog(tab)
    expect(tab.dialog.get_by_label("example's own link")).to_have_value(f"{server.url}/examples/curve_fit")
    tab.dialog.get_by_label("Title").fill(f'"></iframe>{MARKUP}')
    first = make_link(tab)
    tab.dialog.get_by_role("button", name="Copy").first.click()
    expect(tab.dialog.get_by_role("button", name="Copied")).to_be_visible()
    assert tab.page.evaluate("navigator.clipboard.readText()") == first
    parse = (
        "(code) => [...new DOMParser().parseFromString(code, 'text/html').body.children].map((e) => e.title)"
    )
    assert tab.page.evaluate(parse, tab.dialog.get_by_label("Embed code").input_value()) == [
        f'"></iframe>{MARKUP}'
    ]
    address = first.replace("/s/", "/api/v1/shares/")
    tab.dialog.get_by_role("button", name="Pin against expiry").click()
    expect(tab.dialog).to_contain_text("Pinned")
    assert server.http.get(address).json()["expires"] is None

    tab.page.keyboard.press("Escape")
    tab.type_at_start("# edited\n")
    open_share_dialog(tab)
    assert make_link(tab) != first
    tab.page.keyboard.press("Escape")
    tab.type_at_start(f"# {server.token}\n")
    tab.wait_until_saved()
    tab.page.reload()
    open_share_dialog(tab)
    tab.dialog.get_by_role("button", name="Store and make a link").click()
    expect(tab.notice("main.py would give away your token")).to_be_visible()
    expect(tab.dialog.get_by_label("store nothing")).to_have_count(0)

    tab.dialog.get_by_role("button", name="Your links (2)").click()
    tab.dialog.get_by_role("button", name=MARKUP).click()
    tab.page.on("dialog", lambda question: question.accept())
    tab.dialog.get_by_role("button", name="Delete").click()
    expect(tab.dialog.get_by_role("listitem")).to_have_count(1)
    assert server.http.get(address).status_code == 404
    assert not tab.errors


def test_a_small_project_travels_in_its_link(quiet_tab, new_profile, server):
    files = {"main.py": "\ufeffprint('π')\r\n".encode(), "data.bin": bytes(range(256))}
    quiet_tab.open_files(files)
    expect(quiet_tab.editor).to_contain_text("π")
    open_share_dialog(quiet_tab)
    link = quiet_tab.dialog.get_by_label("holds the code itself").input_value()
    reader = Tab(new_profile(python=False), link)
    expect(reader.editor).to_contain_text("π")
    assert reader.export() == files

    for broken, complaint in {
        link[: -len(link) // 4]: "cut short",
        f"{server.url}/#project=2.abc": "format 2",
        f"{server.url}/" + fragment(**{"main.py": " " * 2**21}): "too large",
        f"{server.url}/" + fragment(**{"main.py": "", "../up.py": ""}): "leads outside the project",
        f"{server.url}/" + fragment(**{"other.py": ""}): "is missing",
        f"{server.url}/" + fragment(**{"main.py": [1]}): "damaged",
    }.items():
        reader.page.evaluate("(address) => { location.href = address; }", broken)
        expect(reader.notice(complaint)).to_be_visible()
        expect(reader.editor).to_contain_text("π")
    assert not reader.errors


def test_a_link_names_a_file_and_control_values(tab, server):
    source = "import ui\nprint(ui.slider('Rate', 0.0, 1.0), ui.checkbox('On'), ui.select('A b', [1, 2]))"
    query = "?file=more.py&set.Rate=0.5&set.On=true&set.A+b=2"
    reader = Tab(
        tab.page.context, f"{server.url}/{query}{fragment(**{'main.py': source, 'more.py': 'more = 1'})}"
    )
    expect(reader.editor).to_have_text("more = 1")
    expect(reader.state).to_have_text("ready", timeout=PATIENCE_MS)
    assert reader.run() == "0.5 True 2\n"
    reader.page.goto(f"{server.url}/examples/classifier_lab?file=network.py")
    expect(reader.editor).to_contain_text("class Network")
    reader.page.close()


def _changed(change):
    index, arrays = unpack(SAMPLE.read_bytes())
    change(index)
    return pack(index, arrays)


def test_a_damaged_recording_is_refused_by_name_and_the_code_still_opens(new_profile, server):
    def first_drawing(index):
        return index["canvas"][0]["items"][0]

    reader = Tab(new_profile(python=False), server.url)
    for recording, complaint in (
        (gzip.compress(b"<html>"), "invalid index"),
        (gzip.compress(b"[" * 100_000 + b"\n"), "invalid form"),
        (_changed(lambda index: index.update(version=3)), "format 3"),
        (_changed(lambda index: index.update(duration=1e300)), "invalid duration"),
        (_changed(lambda index: index["canvas"].reverse()), "invalid time"),
        (_changed(lambda index: first_drawing(index).update(width=10**6)), "invalid size"),
        (_changed(lambda index: first_drawing(index).update(shapes=[0, 2**40])), "invalid array"),
        (_changed(lambda index: index["series"].extend(index["series"] * 99)), "invalid array"),
        (_changed(lambda index: index["figures"][0]["items"][0].update(png=[0, 24])), "invalid figure"),
        (_changed(lambda index: index["console"][0].update(items=[['x" onclick="', ""]])), "invalid kind"),
    ):
        reader.page.goto(post_share(server, recording)["url"])
        expect(reader.notice(complaint)).to_be_visible()
        expect(reader.editor).to_contain_text("6 * 7")
    assert not reader.errors


@pytest.mark.parametrize(
    ("theme", "device"),
    [
        pytest.param("light", {}, id="light-desktop"),
        pytest.param("dark", PHONE, id="dark-phone", marks=pytest.mark.long),
    ],
)
def test_axe_finds_nothing_serious(new_profile, server, theme, device):
    share = post_share(server, SAMPLE.read_bytes())
    profile = new_profile(python=False, color_scheme=theme, reduced_motion="reduce", **device)
    tab = Tab(profile, f"{share['url']}#token={server.token}")
    expect(tab.page.get_by_test_id("figure")).to_be_attached()
    assert findings(tab) == []
    tab.pick("This project", "Share") if device else open_share_dialog(tab)
    expect(tab.dialog.get_by_label("the link that this came by")).to_have_value(share["url"])
    assert findings(tab) == []
    make_link(tab)
    assert findings(tab) == []
    tab.page.goto(share["embed_url"])
    expect(tab.page.get_by_test_id("figure")).to_be_attached()
    assert findings(tab) == []
