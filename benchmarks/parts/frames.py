"""The frame rate while a script draws and trains."""

import json
from functools import partial

from benchmarks.checks import check_against_native
from benchmarks.report import ratios, spread
from benchmarks.rig.bench import Bench
from benchmarks.rig.tab import QUIET_PATH, open_tab
from benchmarks.rounds import each, interleave

_MARGIN_SECONDS = 0.3


def measure(bench: Bench) -> None:
    """Only a frame that shows a new picture counts. Between turns the script waits, and the page is idle."""
    seconds = 2 * bench.seconds
    with open_tab(bench.browser, bench.server.link(QUIET_PATH)) as tab:
        tab.start_peer("drawing.py").ask("warm up", seconds=0.5)
        request = json.dumps(["draw", {"seconds": seconds + 2 * _MARGIN_SECONDS}])
        turns = {
            "idle": partial(tab.page.call, "driver.frameRates", seconds),
            "busy": partial(tab.page.call, "driver.frameRatesDuring", request, _MARGIN_SECONDS, seconds),
        }
        results = interleave(bench.rounds, turns)
    idle, busy = results["idle"], results["busy"]
    expected = bench.native.ask("training.reading_every_step", workload="mlp", steps=17)["losses"]
    check_against_native("training while drawing", busy[-1]["losses"], expected)

    share = ratios(each(busy, "pictures"), each(idle, "frames"), 100)
    measure = "drawing 2,000 shapes while training the mlp, frame rate against the idle page"
    bench.report.judge(measure, share, "at least", 90, "%")
    drawing = {
        "the page's frames": spread(each(busy, "frames")),
        "new pictures": spread(each(busy, "pictures")),
        "training steps": spread(ratios(each(busy, "steps"), each(busy, "seconds"))),
    }
    rows = {"idle": {"the page's frames": spread(each(idle, "frames"))}, "drawing and training": drawing}
    bench.report.table("in a second", rows)
