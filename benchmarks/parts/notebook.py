"""Opening a long notebook and typing in it, beside one that has a tenth of its cells and outputs."""

import base64
import json
import random
import statistics
import struct
import zlib
from functools import partial
from itertools import accumulate
from typing import Any

from benchmarks.command import say
from benchmarks.report import ratios, spread
from benchmarks.rig.bench import Bench
from benchmarks.rig.peers import Figures
from benchmarks.rig.processes import wait_until_quiet
from benchmarks.rig.tab import QUIET_PATH, open_tab
from benchmarks.rounds import each, interleave

_SHORT, _LONG = 50, 500
_PICTURE_SIDE = 224  # of noise, so 200 kB in the file. One cell in five has one.
_PHRASE = "loss = rate * total + step - 1; "
_KEY_MILLISECONDS = 90
_PAUSE_MILLISECONDS = (0, 600, 1200, 1800, 2400)  # before each phrase. Both notebooks are saved on the way.
_MEASURES = {"chosen": "opening its file", "visit": "a visit that opens it", "key": "a key, on average"}


def measure(bench: Bench) -> None:
    texts = {cells: _notebook(cells) for cells in (_SHORT, _LONG)}
    turns = {
        f"{cells} cells, {len(text) / 1e6:.1f} MB": partial(_use, bench, text)
        for cells, text in texts.items()
    }
    _use(bench, texts[_SHORT], pauses=(0,))  # fills the browser's cache with the page's code
    results = interleave(bench.rounds, turns)
    short, long = results.values()
    for name, words in _MEASURES.items():
        against = ratios(each(long, name), each(short, name))
        bench.report.judge(
            f"a notebook of {_LONG} cells against {_SHORT}: {words}", against, "at most", 2, "x"
        )
    columns = _MEASURES | {"worst": "the slowest key"}
    rows = {
        title: {words: spread(each(rounds, name)) for name, words in columns.items()}
        for title, rounds in results.items()
    }
    bench.report.table("milliseconds in a notebook", rows)
    bench.report.note(
        "Opening lasts until text, an editor and a figure are drawn. A key's time runs from when it is due until it "
        "is drawn, over 20 s of typing with pauses, in which the notebook is saved."
    )


def _use(bench: Bench, text: str, pauses: tuple[int, ...] = _PAUSE_MILLISECONDS) -> Figures:
    say(f"a notebook of {len(text) / 1e6:.1f} MB")
    gaps = [_KEY_MILLISECONDS + (0 if index else pause) for pause in pauses for index in range(len(_PHRASE))]
    with open_tab(bench.browser, bench.server.link(QUIET_PATH)) as tab:
        wait_until_quiet()
        chosen = tab.page.call("driver.openNotebook", text)
        wait_until_quiet()
        waits = tab.page.call("driver.typeInNotebook", _PHRASE * len(pauses), list(accumulate(gaps)))
    wait_until_quiet()
    with open_tab(bench.browser, bench.server.link("/"), "driver.watchNotebook();") as tab:
        visit = tab.page.call("driver.notebookShown")
    return {"chosen": chosen, "visit": visit, "key": statistics.mean(waits), "worst": max(waits)}


def _notebook(cells: int) -> str:
    noise = random.Random(0)
    parts = [cell for number in range(cells // 5) for cell in _part(number, noise)]
    numbered = [cell | {"id": f"cell-{index}", "metadata": {}} for index, cell in enumerate(parts)]
    return json.dumps({"cells": numbered, "metadata": {}, "nbformat": 4, "nbformat_minor": 5}, indent=1)


def _part(number: int, noise: random.Random) -> list[dict[str, Any]]:
    """Five cells of a lesson: text with a formula, a figure, more text, a loop's log and a table."""

    def text(source: str) -> dict[str, Any]:
        return {"cell_type": "markdown", "source": source}

    def code(source: str, **output: Any) -> dict[str, Any]:
        return {"cell_type": "code", "execution_count": number + 1, "source": source, "outputs": [output]}

    shown = partial(code, output_type="display_data", metadata={})
    log = [f"step {step}: loss {noise.random():.4f}\n" for step in range(20)]
    table = "".join(f"<tr><th>{row}</th><td>{noise.random():.3f}</td></tr>" for row in range(8))
    loop = "for step in range(20):\n    loss = model(x).square().mean()\n    loss.backward()\n    print(step, loss)"
    return [
        text(
            f"## Part {number}\n\nWe minimise $L(w) = \\frac{{1}}{{n}} \\sum_i (y_i - w x_i)^{{{number}}}$."
        ),
        shown(f"plt.imshow(images[{number}])", data={"image/png": _picture(noise), "text/plain": "<Figure>"}),
        text("The loss **falls** as `step` grows, and the table shows by how much. " * 5),
        code(loop, output_type="stream", name="stdout", text=log),
        shown("scores.head(8)", data={"text/html": f"<table>{table}</table>", "text/plain": "a table"}),
    ]


def _picture(noise: random.Random) -> str:
    """A PNG, in base64."""
    rows = b"".join(b"\0" + noise.randbytes(3 * _PICTURE_SIDE) for _ in range(_PICTURE_SIDE))
    header = struct.pack(">IIBBBBB", _PICTURE_SIDE, _PICTURE_SIDE, 8, 2, 0, 0, 0)
    chunks = (b"IHDR" + header, b"IDAT" + zlib.compress(rows, 0), b"IEND")
    body = b"".join(
        struct.pack(">I", len(each) - 4) + each + struct.pack(">I", zlib.crc32(each)) for each in chunks
    )
    return base64.b64encode(b"\x89PNG\r\n\x1a\n" + body).decode()
