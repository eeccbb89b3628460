"""From a replay to a run: what it starts with, and what stays when it is refused."""

import pytest
from playwright.sync_api import expect

from browser.run.test_queue import HOLDING
from browser.sharing import SAMPLE, make_link, open_share_dialog, post_share
from browser.tab import Tab
from support.server import Server

CONTROLS = """
    import sys, ui

    print(ui.slider("Rate", 0.0, 1.0, 0.25, step=0.05), ui.select("Kind", ["a", "b"]), ui.checkbox("On"))
"""


def set_rate(tab, value):
    tab.page.get_by_label("Value of Rate").fill(value)
    tab.page.keyboard.press("Enter")


def go_live(tab):
    tab.page.get_by_test_id("go-live").click()


def expect_recording(tab):
    expect(tab.page.get_by_test_id("replay")).to_be_visible()
    expect(tab.page.get_by_test_id("go-live")).to_be_enabled()
    assert tab.output.startswith("step 0 rate 0.25\n") and tab.output.endswith("</b>\n")
    assert tab.count_pixels("#ff0000") > 0
    expect(tab.state).to_have_text([] if "/embed/" in tab.page.url else ["ready"])
    assert not tab.errors


def test_a_refused_reader_keeps_the_recording(new_profile, server):
    share = post_share(server, SAMPLE.read_bytes())
    profile = new_profile(reduced_motion="reduce")
    for fragment in ("", "#token=not-the-token-of-this-server"):
        for address in (share["url"] + fragment, share["embed_url"]):
            reader = Tab(profile, address)
            expect(reader.page.get_by_role("button", name="Play again")).to_be_visible()
            go_live(reader)
            expect(reader.notice("whom its owner has let in")).to_be_visible()
            expect_recording(reader)
            profile.set_offline(True)
            go_live(reader)
            expect(reader.notice("cannot be reached")).to_be_visible()
            expect_recording(reader)
            profile.set_offline(False)
            reader.page.close()


@pytest.mark.long
def test_the_recording_stays_while_a_reader_waits_for_a_seat_or_gives_up(new_profile, tmp_path):
    with Server("--data-dir", str(tmp_path), TORCHYARD_MAX_RUNS="1") as server:
        share, profile = post_share(server, SAMPLE.read_bytes()), new_profile(reduced_motion="reduce")
        holder = Tab(profile, f"{server.url}/examples/curve_fit#token={server.token}")
        for address in (share["url"], share["embed_url"]):
            holder.start(HOLDING)
            holder.wait_for_output("seated")
            reader = Tab(profile, address)
            go_live(reader)
            expect(reader.state).to_have_text("queued")
            expect(reader.console).to_contain_text("step 2 rate 0.25")
            reader.page.get_by_test_id("stop").click()
            expect_recording(reader)

            refusal = {"status": 503, "json": {"detail": "The queue is full."}}
            reader.page.route("**/api/v1/runs", lambda route, _, it=refusal: route.fulfill(**it), times=1)
            go_live(reader)
            expect(reader.notice("The queue is full.")).to_be_visible()
            expect_recording(reader)

            go_live(reader)
            expect(reader.state).to_have_text("queued")
            holder.stop()
            assert reader.wait_for_end() == "live 42\n"
            expect(reader.page.get_by_test_id("replay")).to_have_count(0)
            expect(reader.page.get_by_role("alert")).to_have_count(0)
            reader.page.close()


@pytest.mark.long
def test_a_live_run_has_the_values_that_the_replay_shows_or_says_that_it_will_not(tab):
    tab.run(CONTROLS)
    set_rate(tab, "0.5")
    tab.page.get_by_label("On", exact=True).check()
    assert tab.run() == "0.5 a True\n"
    set_rate(tab, "0.25")
    tab.page.get_by_label("Kind").select_option("b")
    links = []
    for with_later in (False, True):
        open_share_dialog(tab)
        later = tab.dialog.get_by_label("Controls that you changed after the run")
        expect(later).not_to_be_checked()
        later.set_checked(with_later)
        links.append(make_link(tab))
        tab.page.keyboard.press("Escape")

    both = "Rate at 0.25 (recorded with 0.5), Kind at b (recorded with a)"
    for address, note, printed in (
        (links[0], None, "0.5 a True"),
        (links[1], both, "0.25 b True"),
        (
            links[0].replace("/s/", "/embed/") + "?set.On=false",
            "On at false (recorded with true)",
            "0.5 a False",
        ),
    ):
        reader = Tab(tab.page.context, address)
        expect(reader.page.get_by_role("button", name="Play again")).to_be_visible()
        expect(reader.page.get_by_label("Value of Rate")).to_have_value("0.5")
        notes = reader.page.get_by_text("Run it live starts with")
        expect(notes).to_have_text([f"Run it live starts with {note}."] if note else [])
        go_live(reader)
        assert reader.wait_for_end() == f"{printed}\n"
        reader.page.close()
