"""Kept runs: the table, the overlays, their store, and what a share has of them."""

import base64
import csv
import gzip
import json
import re
import secrets
import textwrap

import pytest
from playwright.sync_api import expect

from browser.app.test_access import PHONE, findings
from browser.classroom.steps import ALL_STORED, choose, come_back, open_as, signed_out
from browser.notebook.cells import Editor, code
from browser.sharing import MARKUP, make_link, open_share_dialog, unpack
from browser.tab import Tab
from support.people import PASSWORD, Stranger
from support.people import make_link as make_join_link
from support.server import wait_until

SCRIPT = """
    lr = 1.5
    import ui

    decay = ui.select("decay", [1, 2])
    w = 1.0
    for step in range(40):
        w -= lr * 2 * w / decay
        ui.log("loss", w * w if abs(w) < 1e6 else float("nan"))
        ui.log("accuracy", 1 / (1 + abs(w)))
"""


@pytest.fixture
def ann(server):
    return Stranger(server).join(make_join_link(server), f"Ann {secrets.token_hex(4)}", PASSWORD)


def example_of(server, person):
    """Each link has a sign-in of its own."""
    again = Stranger(server)
    again.sign_in(person("GET", "account").json()["name"])
    return f"{server.url}/examples/curve_fit#token={again.token}"


def on_server(person, key=None):
    """The runs of a project, by default of their only one."""
    keys = [key] if key else [each["id"] for each in person("GET", "projects").json()["projects"]]
    paths = [f"projects/{each}/runs" for each in keys]
    return [{**run, "path": path} for path in paths for run in person("GET", path).json()["runs"]]


def rows(place):
    return place.get_by_test_id("run-row")


def act(tab, run, item):
    tab.pick(f"Actions for {run}", item)


def name(tab, run, text):
    act(tab, run, "Name")
    tab.page.get_by_label("Name of the run").fill(text)
    tab.page.keyboard.press("Enter")


def set_first_line(tab, text):
    tab.editor.click()
    tab.page.keyboard.press("ControlOrMeta+Home")
    tab.page.keyboard.press("Shift+End")
    tab.page.keyboard.insert_text(text)


def run_again(tab, count):
    tab.start()
    expect(tab.page.get_by_role("button", name=f"Runs {count}")).to_be_visible()
    tab.wait_for_end()


def show_table(tab):
    tab.page.get_by_role("button", name=re.compile(r"^Runs \d")).click()


@pytest.mark.long
def test_runs_are_kept_compared_restored_and_shared(new_profile, server):
    profile = new_profile()
    tab = Tab(profile, f"{server.url}/examples/curve_fit#token={server.token}")
    page = tab.page
    page.on("dialog", lambda question: question.accept())
    tab.run(SCRIPT)
    set_first_line(tab, "lr = 0.4321")
    run_again(tab, 2)
    set_first_line(tab, "lr = 0.25")
    page.get_by_label("decay").select_option("2")
    run_again(tab, 3)

    loss = page.get_by_test_id("chart").first
    expect(loss.locator(".chart-runs li")).to_have_text([re.compile("Run 2 · decay 1 · lr 0.4321")])
    show_table(tab)
    heads = ["Run", "decaycontrol", "lrconstant", "losslast", "bestlowest", "accuracylast", "besthighest"]
    expect(page.get_by_test_id("runs").locator("thead th")).to_have_text(heads)
    cells = ["1", "1.5", "NaN at 39", "4 at 0", "9.095e-13 at 39", "0.3333 at 0", ""]
    expect(rows(page).last.locator("td")).to_have_text(cells)
    page.get_by_label("Show Run 1").press("Space")
    page.get_by_label("Show Run 2").uncheck()
    loss.get_by_role("application").hover(position={"x": 2, "y": 40})
    expect(loss.locator(".chart-runs li")).to_have_text(["Run 1 · decay 1 · lr 1.5 4 at 0"])
    name(tab, "Run 1", MARKUP)
    assert findings(tab) == []

    with page.expect_download() as download:
        page.get_by_title("Download the charts as CSV").click()
    with open(download.value.path(), encoding="utf-8-sig", newline="") as file:
        exported = {(row["run name"], row["constant lr"]) for row in csv.DictReader(file)}
    assert exported == {(MARKUP, "1.5"), ("Run 3", "0.25")}

    open_share_dialog(tab)
    link = make_link(tab)
    share = link.split("/s/")[1].split("?")[0]
    recording = server.http.get(f"/api/v1/shares/{share}/recording").content
    index, _ = unpack(recording)
    assert (index["version"], [run["number"] for run in index["runs"]]) == (2, [1, 3])
    assert b"0.4321" not in gzip.decompress(recording)
    page.keyboard.press("Escape")
    reader = Tab(new_profile(python=False, **PHONE), f"{server.url}/embed/{share}").page
    expect(rows(reader)).to_have_text([re.compile("Run 3.*0.25"), re.compile(f"{re.escape(MARKUP)}.*NaN")])
    assert reader.locator("img[src=x]").count() == 0

    # Another tab has them, and each tab hears what the other does.
    other = Tab(profile, server.url)
    show_table(other)
    expect(other.page.get_by_label(f"Show {MARKUP}")).to_be_checked()
    expect(other.page.locator(".chart-runs").first).to_contain_text("Run 3")
    name(other, "Run 2", server.token[:60])
    other.page.get_by_role("checkbox", name=server.token[:60]).check()
    expect(page.get_by_role("checkbox", name=server.token[:60])).to_be_checked()
    other.page.close()
    open_share_dialog(tab)
    tab.dialog.get_by_role("button", name="Store and make a link").click()
    expect(tab.dialog).to_contain_text("would give away your token")
    page.keyboard.press("Escape")
    act(tab, server.token[:60], "Delete")

    act(tab, MARKUP, "Compare code")
    expect(tab.dialog.locator("del, ins")).to_have_text(["- lr = 1.5", "+ lr = 0.25"])
    page.keyboard.press("Escape")
    set_first_line(tab, "lr = 0.777")
    act(tab, MARKUP, "Restore")
    expect(tab.editor).to_contain_text("lr = 1.5")
    expect(page.get_by_label("decay", exact=True)).to_have_value("1")
    tab.wait_until_saved()
    page.reload()
    show_table(tab)
    expect(rows(page)).to_have_count(3)
    act(tab, "Before restoring 1", "Restore")
    expect(tab.editor).to_contain_text("lr = 0.777")
    expect(rows(page)).to_have_count(3)
    assert not tab.errors


STORED = """() => new Promise((resolve) => {
    indexedDB.open("torchyard-runs").onsuccess = ({ target: { result: database } }) => {
        const counting = database.transaction("headers").objectStore("headers").count();
        counting.onsuccess = () => (database.close(), resolve(counting.result));
    };
})"""
BREAK_STORAGE = """() => {
    const { put } = IDBObjectStore.prototype;
    IDBObjectStore.prototype.put = function (...given) {
        if (this.name === "lines") throw new DOMException("No room", "QuotaExceededError");
        return put.apply(this, given);
    };
}"""


def wait_for_stored(tab, count):
    wait_until(lambda: tab.page.evaluate(STORED) == count)


@pytest.mark.long
def test_a_full_or_failing_store_drops_nothing_and_signing_out_asks(new_profile, server, ann):
    tab = open_as(new_profile(), example_of(server, ann))
    page, questions = tab.page, []
    page.on("dialog", lambda question: questions.append(question.message))
    tab.run(SCRIPT)
    wait_for_stored(tab, 1)
    (run,) = wait_until(lambda: on_server(ann))
    for number in range(2, 201):
        summary = json.dumps(json.loads(run["summary"]) | {"number": number})
        content = base64.b64encode(ann("GET", f"{run['path']}/{run['id']}").content).decode()
        ann("PUT", f"{run['path']}/copy{number}", {"sequence": 1, "summary": summary, "content": content})
    come_back(tab)
    wait_for_stored(tab, 200)
    run_again(tab, 201)
    expect(tab.notice("“Run 201” is not being kept")).to_contain_text("up to 200 runs")
    show_table(tab)
    expect(rows(page).first).to_contain_text("not kept")
    name(tab, "Run 199", "good")
    page.get_by_role("button", name="Delete the 198 without").click()
    expect(rows(page).first).not_to_contain_text("not kept")
    expect(tab.notice("is not being kept")).to_have_count(0)
    wait_for_stored(tab, 3)

    tab.pick("This project", "Make a copy")
    expect(tab.name).to_have_text("main.py (copy)")
    run_again(tab, 1)
    wait_for_stored(tab, 4)
    tab.pick("This project", "Delete")
    wait_for_stored(tab, 3)

    page.evaluate(BREAK_STORAGE)
    tab.run(SCRIPT)
    expect(tab.notice("“Run 1” is not being kept")).to_contain_text("full or turned off")
    expect(rows(page)).to_have_text([re.compile("not kept.*NaN")])
    choose(tab, "Sign out")
    signed_out(tab)
    assert "The server has not saved 1 run." in questions[-1]
    assert len(on_server(ann)) == 3
    assert "decay" not in page.evaluate(ALL_STORED)


@pytest.mark.long
def test_a_notebooks_runs_have_what_was_executed_and_outlast_a_reload(new_profile, server, ann):
    tab = Tab(new_profile(), example_of(server, ann))
    page = tab.page
    editor = Editor(tab, code("lr = 1"), code("import ui\nfor step in range(5): ui.log('loss', lr + step)"))
    tab.run()

    def type_rate(text):
        editor.text(1).click()
        page.keyboard.press("ControlOrMeta+A")
        page.keyboard.insert_text(text)

    type_rate("lr = 20")
    editor.press("Control+Enter")
    expect(editor.count(1)).to_contain_text("3")
    type_rate("lr = 300")
    editor.select(2)
    editor.press("Control+Enter")
    expect(editor.output(2).locator(".chart-runs li")).to_have_text(["Run 1 · lr 1 5"])
    show_table(tab)
    expect(rows(page).locator("td:nth-child(2)")).to_have_text(["20", "1"])
    tab.wait_until_saved()
    wait_for_stored(tab, 2)

    page.reload()
    tab.pick("This project", "Compare runs")
    act(tab, "Run 2", "Compare code")
    expect(tab.dialog.locator("del, ins")).to_have_text(["- lr = 1", "+ lr = 20"])
    page.keyboard.press("Escape")
    act(tab, "Run 1", "Restore")
    expect(editor.text(1)).to_have_text("lr = 1")
    expect(editor.output(2).get_by_role("img")).to_be_visible()
    tab.pick("This project", "Compare runs")
    act(tab, "Before restoring 1", "Restore")
    expect(editor.text(1)).to_have_text("lr = 300")
    assert not tab.errors


@pytest.mark.long
def test_an_examples_runs_outlast_a_reload_and_go_with_its_copy(new_profile, server, ann):
    tab = Tab(new_profile(), example_of(server, ann))
    tab.start()
    expect(tab.page.get_by_role("button", name="Runs 1")).to_be_visible()
    wait_for_stored(tab, 1)
    tab.stop()
    tab.page.reload()
    expect(tab.page.get_by_role("button", name="Runs 1")).to_be_visible()
    tab.type_at_start("# mine\n")
    tab.wait_until_saved()
    tab.page.reload()
    expect(tab.name).to_contain_text("(my copy)")
    expect(tab.page.get_by_role("button", name="Runs 1")).to_be_visible()
    tab.pick("This project", "Open the original")
    expect(tab.page.get_by_test_id("chart")).to_have_count(0)


@pytest.mark.long
def test_runs_outlast_signing_out_and_follow_their_person_to_another_computer(new_profile, server, ann):
    lab = Tab(new_profile(), example_of(server, ann))
    lab.start()
    expect(lab.page.get_by_role("button", name="Runs 1")).to_be_visible()
    lab.stop()
    wait_until(lambda: on_server(ann, "example.curve_fit"))

    # At home the example is edited, and its run goes with the copy, though this browser never had its lines.
    home = Tab(new_profile(), example_of(server, ann))
    expect(home.page.get_by_role("button", name="Runs 1")).to_be_visible()
    home.type_at_start("# mine\n")
    wait_until(lambda: on_server(ann))
    come_back(lab)
    expect(lab.page.get_by_test_id("chart")).to_have_count(0)

    # What is done with no network waits, and sign-out asks only about that.
    home.page.route("**/api/v1/projects/*/runs**", lambda route: route.abort())
    home.editor.click()
    home.page.keyboard.press("ControlOrMeta+A")
    home.page.keyboard.insert_text(textwrap.dedent(SCRIPT))
    run_again(home, 2)
    show_table(home)
    name(home, "Run 2", "diverged")
    home.page.once("dialog", lambda question: question.dismiss())
    with home.page.expect_event("dialog") as asked:
        choose(home, "Sign out")
    assert asked.value.message.startswith("The server has not saved 1 run.")
    home.page.unroute("**/api/v1/projects/*/runs**")
    come_back(home)
    wait_until(lambda: sorted(run["name"] for run in on_server(ann)) == ["", "diverged"])
    home.wait_until_saved()

    lab.page.get_by_title("Examples and your projects").click()
    lab.dialog.locator(".projects strong").click()
    show_table(lab)
    expect(rows(lab.page).first).to_contain_text(re.compile("diverged.*NaN at 39.*4 at 0"))
    with lab.page.expect_download() as download:
        lab.page.get_by_title("Download the charts as CSV").click()
    with open(download.value.path(), encoding="utf-8-sig", newline="") as file:
        losses = [row["value"] for row in csv.DictReader(file) if row["name"] == "loss"]
    assert losses == [str(4**step) for step in range(1, 20)] + ["NaN"] * 21
    act(lab, "Run 1", "Restore")
    expect(lab.editor).to_contain_text("Fit a curve")

    # A run that is going on is sent too, with no question. An unanswered one would stop the sign-out.
    lab.start()
    expect(lab.page.get_by_role("button", name="Runs 3")).to_be_visible()
    name(home, "Run 1", "first")
    wait_until(lambda: "first" in [run["name"] for run in on_server(ann)])
    choose(lab, "Sign out")
    signed_out(lab)
    assert "diverged" not in lab.page.evaluate(ALL_STORED)
    assert sorted(run["name"] for run in on_server(ann)) == ["", "diverged", "first"]
    assert not lab.errors and not home.errors


SWEEP = """
    import torch, ui

    w = torch.nn.Parameter(torch.ones(1))
    optimizer = torch.optim.SGD([w], lr=0.5)
    history = ui.history(w, optimizer)

    def train(start):
        for step in range(start + 1, 11):
            optimizer.zero_grad()
            (loss := w.square().sum()).backward()
            optimizer.step()
            ui.log("loss", loss, step)

    train(0)
    for settings in ({"lr": 0.125}, {"lr": 0.25}, {}):
        history.branch(0, **settings)
        train(0)
    print(optimizer.param_groups[0]["lr"])
"""


@pytest.mark.long
def test_branches_from_one_snapshot_have_its_run_as_their_parent(new_profile, server, ann):
    tab = Tab(new_profile(), example_of(server, ann))
    assert "0.5" in tab.run(SWEEP)
    expect(rows(tab.page).locator("td:nth-child(2)")).to_have_text(["0.5", "0.25", "0.125", "0.5"])
    expect(rows(tab.page).filter(has_text="from 1 at")).to_have_count(3)
