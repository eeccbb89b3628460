"""Scripts, frames, the canvas and the console."""

import json

import pytest
from playwright.sync_api import expect

from browser.tab import Tab


def test_a_script_runs_as_python_would_and_its_output_stays_text(tab):
    source = """
import asyncio, sys, time
import torch
import helper

print(__name__, helper.word, open("data.bin", "rb").read())
start = time.monotonic()
time.sleep(0.1)
print(time.monotonic() - start >= 0.1)

async def read(name):
    order.append(name)
    torch.ones(3).sum().item()
    order.append(name)

order = []
await asyncio.gather(read("a"), read("b"))
print(*order)
print("<img src=x onerror=alert(1)> \\x1b[1mbold\\x1b[0m")
print("10%", end="\\r")
print("100%")
torch.compile(lambda x: x + 1)(torch.ones(1)).submit(lambda result: (print(result.item()), sys.exit(3)))
"""
    tab.open_files(
        {
            "main.py": b"\xef\xbb\xbf" + source.replace("\n", "\r\n").encode(),
            "helper.py": "\ufeffword = 'héllo'\r\n".encode(),
            "data.bin": b"\x00\xff",
        }
    )
    tab.editor.press("ControlOrMeta+Enter")
    assert tab.wait_for_end("failed").splitlines() == [
        r"__main__ héllo b'\x00\xff'",
        "True",
        "a a b b",
        "<img src=x onerror=alert(1)> bold",
        "100%",
        "2.0",
        "The script exited with status 3.",
    ]


def test_frames_and_callbacks_never_interleave_and_need_no_timer_of_the_pages(tab):
    # A hidden tab gets no animation frames, and hardly any timers.
    tab.page.evaluate(
        """() => {
            const { requestAnimationFrame, setTimeout, setInterval } = window;
            window.show = () => Object.assign(window, { requestAnimationFrame, setTimeout, setInterval });
            window.hide = () => {
                window.requestAnimationFrame = window.setTimeout = window.setInterval = () => 0;
            };
        }"""
    )
    source = """
        import sys, time, torch, ui

        events = []
        double = torch.compile(lambda x: 2 * x)

        def slowly(name):
            events.append(name + "(")
            torch.rand(2).sum().item()
            time.sleep(0.002)
            events.append(")")

        def update():
            double(torch.ones(1)).submit(lambda result: slowly("c"))
            slowly("u")

        def draw():
            slowly("d")
            ui.clear("black")
            for i in range(2000):
                ui.rect(i % 50 * 4, i // 50 * 4, 2, 2, "#00ff00")
            if events.count("d(") == 60:
                print("".join(events))
                sys.exit()
    """
    tab.start(source)
    expect(tab.state).to_have_text("running")
    tab.page.evaluate("hide()")
    try:
        events = tab.wait_for_end().strip()
    finally:
        tab.page.evaluate("show()")
    assert events.replace("u()d()", "").replace("c()", "") == ""
    assert events.count("u()d()") == 60
    assert events.count("c()") >= 30
    assert tab.count_pixels("#00ff00") == 2000 * 4


@pytest.mark.long
def test_a_dense_touch_screen_gets_sharp_drawing_and_input_in_canvas_units(new_profile, server):
    phone = new_profile(viewport={"width": 400, "height": 800}, device_scale_factor=2, has_touch=True)
    tab = Tab(phone, f"{server.url}/examples/curve_fit#token={server.token}")
    source = """
        import json, ui
        ui.canvas(800, 400)
        seen = []

        def on_click(x, y):
            seen.append([round(x, -1), round(y, -1)])

        def on_key(key):
            seen.append(key)

        def draw():
            ui.clear("#000080")
            ui.rect(10, 10, 5, 5, "#ff0000")
            ui.rect(0, 0, 0, 0, "reddish")
            if ui.button(600, 0, 200, 200, "Done"):
                print(json.dumps([seen, ui.key("arrowleft"), ui.key("q")]))
                raise SystemExit
    """
    tab.start(source)
    tab.wait_for_pixels("#ff0000")
    assert tab.count_pixels("#ff0000") == 100
    box = tab.canvas.bounding_box()
    assert box["width"] < 400

    tab.canvas.tap(position={"x": box["width"] / 4, "y": box["height"] / 2})
    tab.page.keyboard.press("q")
    tab.page.keyboard.down("ArrowLeft")
    tab.canvas.click(position={"x": box["width"] * 7 / 8, "y": box["height"] / 4})
    warning, report = tab.wait_for_end().splitlines()
    assert '"reddish" is not a CSS colour' in warning
    assert json.loads(report) == [[[200, 200], "q", "ArrowLeft", [700, 100]], True, False]


def test_a_very_long_graph_is_released(tab):
    output = tab.run("""
        import torch
        x = w = torch.ones(1, requires_grad=True)
        for _ in range(10_000):
            x = x * 1.0
        x.backward()
        del x
        print("gradient", w.grad.item())
    """)
    assert "gradient 1.0" in output


def test_a_busy_loop_is_suspended_to_listen_only_until_the_script_imports_javascript(tab):
    source = """
        import signal, time
        import tqdm  # which the client fetches through JavaScript

        waiter = signal.getsignal(signal.SIGUSR2).__self__._waiter

        def listens():
            start = time.monotonic()
            while time.monotonic() < start + 1.5 and waiter._caught_up_at < start:
                pass
            return waiter._caught_up_at >= start

        before = listens()
        import js
        print(before, listens())
    """
    assert tab.run(source).strip() == "True False"
