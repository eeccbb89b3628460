"""Links, recordings and embeds, made and watched as people would."""

import base64
import contextlib
import functools
import gzip
import http.server
import json
import statistics
import threading
from pathlib import Path

from playwright.sync_api import expect

SAMPLE = Path(__file__).parent / "samples/recording-v1.gz"
"""`TOUR`, as the first page to write version 1 recorded it. Links hold such files for ever: never remake it."""

MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"
RED, GREEN, YELLOW, NAVY = "#ff0000", "#00ff00", "#ffff00", "#000080"
SQUARES = [(10, 10), (30, 10), (50, 10)]
TOUR = f"""
    import gc, time, torch, ui
    from torchyard_client.files import png

    ui.canvas(200, 100)
    rate = ui.slider("Rate", 0.0, 1.0, 0.25, step=0.05, group="{MARKUP}")
    ui.select("Kind", ["one", "{MARKUP}"], "{MARKUP}"), ui.checkbox("On", True), ui.action("Reset")
    ui.clear("{NAVY}")
    for step, color in enumerate(["{RED}", "{GREEN}", "{YELLOW}"]):
        ui.rect(20 * step, 0, 20, 20, color)
        ui.log("loss", 1 / 2**step)
        print("step", step, "rate", rate)
        time.sleep(0.3)
    ui.circle(10, 50, 8, "#010101")
    ui.line(20, 50, 40, 50, "#020202", width=8)
    ui.image(40, 40, 20, 20, torch.full((3, 2, 2), 3, dtype=torch.uint8))
    ui.heatmap(60, 40, 20, 20, torch.ones(2, 2), low=0, high=1, colors=["#000000", "#040404"])
    ui.points([(90, 50), (110, 50)], 8, ["#050505", "#060606"])
    ui.polyline([(120, 50), (140, 50)], "#070707", width=8)
    ui.text(0, 95, "{MARKUP}", "#ffffff")
    ui.button(150, 70, 40, 20, "Go")
    weight = torch.tensor(2.0, requires_grad=True)
    ui.inspect(weight * 3, name="product")
    ui.inspect(torch.nn.Linear(2, 1), name="model")
    page = next(each for each in gc.get_objects() if type(each).__name__ == "Script")._page
    page.showFigure(1, png.encode_png(bytes([200]) * 48, 4, 4, 3), 40, "{MARKUP}")
    torch.save(weight, "weights.pt")
    print("{MARKUP}")
"""

_COLORS_AT = """(canvas, [units, places]) => places.map(([x, y]) => {
    const scale = canvas.width / units;
    const { data } = canvas.getContext("2d").getImageData(x * scale, y * scale, 1, 1);
    return "#" + [...data.slice(0, 3)].map((level) => level.toString(16).padStart(2, "0")).join("");
})"""


def colors_at(frame, places, units=200):
    return frame.get_by_test_id("canvas").evaluate(_COLORS_AT, [units, places])


def seek(frame, thousandths):
    frame.get_by_label("Place in the recording").evaluate(
        "(range, to) => { range.value = to; range.dispatchEvent(new Event('input')); }", thousandths
    )


def check_tour(frame):
    """`frame` plays a recording of `TOUR` to its end by itself, and can be wound to its start and back."""
    expect(frame.get_by_role("button", name="Play again")).to_be_visible()
    console = frame.get_by_test_id("console")
    shapes = colors_at(frame, [(x, 50) for x in range(10, 140, 20)])
    assert shapes == [f"#0{n}0{n}0{n}" for n in range(1, 8)]
    expect(console).to_contain_text(f"step 2 rate 0.25\n{MARKUP}")
    expect(frame.get_by_label("Value of Rate")).to_have_value("0.25")
    expect(frame.get_by_label("Kind")).to_have_value(MARKUP)
    expect(frame.get_by_test_id("figure")).to_have_attribute("alt", MARKUP)
    assert (
        frame.get_by_test_id("figure").evaluate("(image) => image.decode().then(() => image.naturalWidth)")
        == 4
    )
    frame.get_by_role("button", name="Inspector").click()
    expect(frame.get_by_label("What is inspected")).to_contain_text("product")
    frame.get_by_role("button", name="Charts", exact=True).click()
    expect(frame.locator(".chart-legend b")).to_have_text("0.25")
    assert frame.locator("img[src=x], b:text('bold')").count() == 0
    seek(frame, 0)
    assert YELLOW not in colors_at(frame, SQUARES)
    seek(frame, 1000)
    assert colors_at(frame, SQUARES) == [RED, GREEN, YELLOW]


def check_winding(frame):
    """Only for `SAMPLE`: a busy page may get two squares at once, and then records them as one moment."""
    seen = {}
    for place in range(1000, -1, -20):
        seek(frame, place)
        seen.setdefault(tuple(colors_at(frame, SQUARES)), []).append(place)
    pictures = [(RED, GREEN, YELLOW), (RED, GREEN, NAVY), (RED, NAVY, NAVY)]
    assert list(seen)[:3] == pictures
    seek(frame, statistics.median_low(seen[pictures[1]]))
    expect(frame.locator(".chart-legend b")).to_have_text("0.5")
    expect(frame.get_by_test_id("console")).to_have_text("step 0 rate 0.25\nstep 1 rate 0.25\n")
    expect(frame.get_by_test_id("figure")).to_have_count(0)


def open_share_dialog(tab):
    tab.page.get_by_test_id("share").click()
    expect(tab.dialog.get_by_role("img", name="What chat apps will show")).to_be_visible()


def make_link(tab):
    tab.dialog.get_by_role("button", name="Store and make a link").click()
    return tab.dialog.get_by_label("Link", exact=True).input_value()


def post_share(server, recording=None, files=None, **fields):
    body = {"files": files or {"main.py": "print('live', 6 * 7)\n"}, **fields}
    if recording is not None:
        body["recording"] = {"version": 1, "base64": base64.b64encode(recording).decode()}
    return server.http.post("/api/v1/shares", json=body).raise_for_status().json()


def unpack(recording):
    """The index and the arrays' bytes, as docs/reference/recordings.md describes them."""
    index, arrays = gzip.decompress(recording).split(b"\n", 1)
    return json.loads(index), arrays


def pack(index, arrays):
    return gzip.compress(json.dumps(index).encode() + b"\n" + arrays, 1)


class _Quiet(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@contextlib.contextmanager
def static_site(folder):
    """Serves `folder` on a free loopback port, which it gives."""
    handler = functools.partial(_Quiet, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as site:
        threading.Thread(target=site.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield site.server_address[1]
        finally:
            site.shutdown()
