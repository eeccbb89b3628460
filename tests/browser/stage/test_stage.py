"""Controls, pictures of tensors, charts and the inspector, as a user meets them."""

import csv
import re

import pytest
from playwright.sync_api import expect

from browser.app.test_access import findings

_PIXEL = """(canvas, [x, y]) => {
    const scale = canvas.width / 400;
    return [...canvas.getContext("2d").getImageData(x * scale, y * scale, 1, 1).data];
}"""
_HIGHEST_LINE = """(canvas) => {
    const { data, width, height } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    for (let at = 0; at < data.length; at += 4) {
        if (data[at + 3] > 100 && data[at] - data[at + 2] > 120) return [(at / 4 % width) / width, at / 4 / width / height];
    }
}"""


def chart(tab, title):
    return tab.page.get_by_test_id("chart").filter(has=tab.page.get_by_title(title, exact=True))


def test_controls_steer_a_frame_loop_which_draws_tensors_and_survive_the_next_run(tab):
    source = """
        import torch, ui
        ui.canvas(400, 200)
        odd = [[-1.0, 0.0, 3.0, float("nan")]]
        level, said = torch.zeros(1, 1), None

        def draw():
            global said
            now = (
                ui.slider("Rate", 1e-4, 1, 0.01, log=True, group="<b>Training</b>"),
                ui.slider("Level", 0, 255, 51),
                ui.select("Kind", [None, "L1", 2]),
                ui.checkbox("Extra"),
            )
            ui.checkbox("Hidden", shown=now[3])
            ui.clear("black")
            ui.image(0, 0, 40, 40, level.fill_(now[1]), high=255)
            for top, values in ((50, odd), (100, torch.tensor(odd) * 1)):
                ui.heatmap(0, top, 160, 40, values, colors=["#f00", "#0000ff"], smooth=False)
            ui.image(50, 0, 40, 40, torch.tensor([1.0, 0.0, 1.0]).view(3, 1, 1))
            ui.points(torch.tensor([[200, 20], [240, 20]]), 9, ["lime", "yellow"])
            ui.polyline([(200, 80), (260, 80), (float("nan"), 0), (320, 80), (380, 80)], "cyan", 8)
            if now != said:
                print("now", *(said := now))
            if ui.action("Done"):
                raise SystemExit
    """
    page = tab.page
    tab.start(source)
    tab.wait_for_pixels("#333333")
    colors = {
        (70, 20): "ff00ff", (200, 20): "00ff00", (240, 20): "ffff00",
        (230, 80): "00ffff", (290, 80): "000000", (350, 80): "00ffff",
    }  # fmt: skip
    for y in (70, 120):  # coloured in the browser, and on the engine
        colors |= {(20, y): "ff0000", (60, y): "bf0040", (100, y): "0000ff", (140, y): "000000"}
    assert {place: bytes(tab.canvas.evaluate(_PIXEL, list(place))[:3]).hex() for place in colors} == colors

    expect(page.get_by_role("group", name="<b>Training</b>")).to_be_visible()
    expect(page.get_by_label("Hidden", exact=True)).to_have_count(0)
    page.get_by_role("slider", name="Rate").press("End")
    page.get_by_label("Value of Level").fill("101.7")
    page.keyboard.press("Enter")
    page.get_by_label("Kind").select_option("2")
    page.get_by_label("Extra").check()
    tab.wait_for_output("now 1.0 102 2 True")
    tab.wait_for_pixels("#666666")
    expect(page.get_by_label("Hidden", exact=True)).to_be_visible()
    page.get_by_role("button", name="Done").click()
    tab.wait_for_end()

    page.get_by_role("slider", name="Level").press("ArrowRight")
    tab.start()
    tab.wait_for_output("now 1.0 103 2 True")
    assert tab.output.count("now") == 1
    page.get_by_title("Restore the script's values").click()
    tab.wait_for_output("now 0.01 51 None False")


def test_a_plain_loop_is_steered_and_charted_with_spikes_faults_and_earlier_runs(tab):
    source = """
        import time, torch, ui
        from torch.utils.tensorboard import SummaryWriter

        for step in range(30_000):
            ui.log("spiky", 100.0 if step == 22_501 else 1.0)
        for value in (4, 2, 0, float("nan"), float("inf"), 1e300):
            ui.log("loss/train", torch.tensor(value, dtype=torch.float64) * 1)
        ui.log("=HYPERLINK(1)", 1)
        SummaryWriter("runs/a").add_scalar("loss/test", torch.ones(()) * 7, 5)
        while not ui.checkbox("Go on"):
            pass
        ui.log("last", torch.ones(()) * 42)
        raise ValueError("what was logged is kept")
    """
    page = tab.page
    tab.start(source)
    loss, spiky = chart(tab, "loss").first, chart(tab, "spiky").first
    expect(loss).to_contain_text("train 1e300test 7")
    expect(loss).to_contain_text("loss/train: 2 values NaN or infinite, first at step 3")
    page.get_by_label("Go on").check()
    tab.wait_for_end("failed")
    expect(chart(tab, "last").first).to_contain_text("42")
    expect(tab.canvas).to_be_hidden()

    x, y = spiky.locator("canvas").evaluate(_HIGHEST_LINE)
    assert (x, y) == (pytest.approx(0.75, abs=0.06), pytest.approx(0.08, abs=0.08))  # one point in 30,000
    plot = spiky.get_by_role("application")
    plot.press("+")
    expect(spiky.get_by_title("Show every step")).to_have_text("7500 to 22499 ✕")
    plot.press("0")
    box = plot.bounding_box()
    plot.drag_to(
        plot,
        source_position={"x": box["width"] / 2, "y": 30},
        target_position={"x": box["width"] - 2, "y": 30},
    )
    expect(spiky.get_by_title("Show every step")).to_have_text(re.compile(r"1\d{4} to 29\d{3}"))
    page.get_by_label("Log scale for loss").click()
    expect(loss).to_contain_text("the log scale leaves out 1 value of 0 or less")
    page.get_by_label("Smoothing").press("End")
    expect(page.get_by_label("Smoothing")).to_have_attribute("aria-valuetext", "0.999")
    assert findings(tab) == []

    tab.start()
    expect(loss.locator(".chart-runs")).to_contain_text("Run 1")
    tab.wait_for_end("failed")
    with page.expect_download() as download:
        page.get_by_title("Download the charts as CSV").click()
    with open(download.value.path(), encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 2 * 30_009
    values = [row["value"] for row in rows if (row["name"], row["run"]) == ("loss/train", "1")]
    assert values == ["4", "2", "0", "NaN", "Infinity", "1e+300"]
    assert {(row["name"], row["source"]) for row in rows} >= {("'=HYPERLINK(1)", ""), ("loss/test", "runs/a")}


def test_the_inspector_shows_a_graph_in_two_versions_layers_a_program_and_a_steps_time(tab):
    tab.run("""
        import torch, ui
        a, b = torch.tensor(2.0, requires_grad=True), torch.tensor(-3.0, requires_grad=True)
        with ui.record():
            e = a * b
            L = e + 10
        L.backward()
        ui.inspect(L, label="before")
        torch.optim.SGD([a, b], lr=0.1).step()
        ui.inspect(L, label="<i>after</i>")

        model, x = torch.nn.Sequential(torch.nn.Linear(2, 5), torch.nn.ReLU()), torch.ones(7, 2)
        model(x).sum().backward()
        ui.inspect(model, args=(x,))
        ui.inspect(torch.compile(model).prepare(x), "program")
        ui.time_step(model, lambda output, y: output.sum(), torch.optim.SGD(model.parameters()), x, None, steps=2)
    """)
    page = tab.page
    inspector, nodes = page.get_by_test_id("inspector"), page.get_by_test_id("node")
    expect(nodes).to_have_text(
        [
            "a parametervalue 2.3grad -3",
            "b parametervalue -3.2grad 2",
            "e mulvalue -6grad 1",
            "L addvalue 4grad 1",
        ]
    )
    expect(page.get_by_label("Version", exact=True)).to_contain_text("2. <i>after</i>")
    expect(inspector.locator("[data-changed=true]")).to_have_count(2)
    for node in nodes.all():
        expect(node).to_be_in_viewport(ratio=0.99)
    nodes.last.press("ArrowLeft")
    expect(page.get_by_label("The chosen node")).to_contain_text("e = a * b")
    assert findings(tab) == []
    page.get_by_title("Earlier version").click()
    expect(nodes.first).to_contain_text("value 2grad")
    page.get_by_role("button", name="Tree").click()
    expect(inspector).to_contain_text("└ e = a * b")

    things = page.get_by_label("What is inspected")
    things.select_option("model")
    expect(page.get_by_test_id("layer").first).to_contain_text("→ [7, 5]15 parameters")
    expect(page.get_by_role("img", name="Histogram of gradients")).to_have_count(2)
    assert findings(tab) == []
    things.select_option("program")
    expect(inspector).to_contain_text("t1 = F.linear(x, model[0].weight, model[0].bias)")
    things.select_option("step time")
    expect(inspector.get_by_role("rowheader")).to_have_text(["forward", "loss", "backward", "update"])


@pytest.mark.long
def test_a_million_points_are_all_kept_and_their_one_spike_is_seen(tab):
    tab.run(
        "import ui\nfor step in range(1_000_000): ui.log('spiky', 9.0 if step == 750_001 else step % 7 / 7)"
    )
    spiky = chart(tab, "spiky").first
    expect(spiky.locator("canvas")).to_be_visible()
    tab.page.wait_for_function(
        f"(canvas) => Math.abs(({_HIGHEST_LINE})(canvas)?.[0] - 0.75) < 0.04",
        arg=spiky.locator("canvas").element_handle(),
    )
    with tab.page.expect_download() as download:
        tab.page.get_by_title("Download the charts as CSV").click()
    assert download.value.path().read_bytes().count(b"\n") == 1_000_001


def test_a_number_typed_into_a_slider_is_read_as_it_was_meant(tab):
    tab.run(
        "import ui; ui.slider('Steps', 1, 10**6); ui.slider('Size', 0.0, 5000); ui.slider('Rate', 0.0, 2)"
    )
    for label, typed in {
        "Steps": {"1,000": "1000", "2.000": "2000", "30 000": "30000", "4_000": "4000", "1e5": "100000"},
        "Size": {"1,000": "1000", "1.250": "1.25", "1,5": "1.5", "1,234.5": "1234.5", "9,000": "5000"},
        "Rate": {"1,250": "1.25", "0,001": "0.001", ".5": "0.5", "3e-4": "0.0003"},
    }.items():
        field = tab.page.get_by_label(f"Value of {label}")
        for text, value in typed.items():
            field.fill(text)
            field.press("Enter")
            expect(field).to_have_value(value)
    field.fill("1,2,3")
    field.press("Enter")
    assert "Type a number" in field.evaluate("field => field.validationMessage")
    field.press("Escape")
    expect(field).to_have_value("0.0003")
