"""The classifier lab's frame rate while it trains."""

import re

from benchmarks.checks import check_against_native
from benchmarks.command import say
from benchmarks.report import ratios, spread
from benchmarks.rig.bench import Bench
from benchmarks.rig.peers import Figures
from benchmarks.rig.processes import ROOT, wait_until_quiet
from benchmarks.rig.server import serve_with_nothing_compiled
from benchmarks.rig.tab import Tab, open_tab
from benchmarks.rounds import each, interleave

_PATH = "/examples/classifier_lab"
_MARGIN_SECONDS = 4
"""In which the page boots its next Python, and the lab's steps reach the count at which they are compiled."""
_COMPILER_SECONDS = 200
_CHECKED_FRAMES = 100
_LAST_DIGIT = 1.5e-3


def measure(bench: Bench) -> None:
    seconds = 3 * bench.seconds

    def idle(tab: Tab) -> Figures:
        wait_until_quiet(_COMPILER_SECONDS)
        return dict(tab.page.call("driver.frameRates", seconds / 3))

    def training(tab: Tab) -> Figures:
        wait_until_quiet(_COMPILER_SECONDS)
        say("the lab trains")
        return dict(tab.page.call("driver.labRates", _MARGIN_SECONDS, seconds))

    with open_tab(bench.browser, bench.server.link(_PATH)) as tab:
        training(tab)
        results = interleave(bench.rounds, {"idle": lambda: idle(tab), "training": lambda: training(tab)})
    with (
        serve_with_nothing_compiled() as server,
        open_tab(bench.browser, server.link(_PATH)) as tab,
    ):
        results["training, once, with the compiler's cache empty"] = [training(tab)]

    folder = str(ROOT / "playground_examples/classifier_lab")
    expected = _numbers(bench.native.ask("lab.output", folder=folder, frames=_CHECKED_FRAMES))
    idling = results.pop("idle")
    rows = {"idle": {"the page's frames": spread(each(idling, "frames"))}}
    for title, rounds in results.items():
        for figures in rounds:
            check_against_native("the lab's losses", _numbers(figures), expected, _LAST_DIGIT)
        columns = {"the page's frames": "frames", "new pictures": "pictures", "epochs": "epochs"}
        rows[title] = {column: spread(each(rounds, name)) for column, name in columns.items()}
    share = ratios(each(results["training"], "pictures"), each(idling, "frames"), 100)
    measure = "the classifier lab while it trains, new pictures against the idle page's frame rate"
    bench.report.judge(measure, share, "at least", 50, "%", headline=True)
    bench.report.table("in a second", rows)
    bench.report.note(
        f"A frame of the page counts only if it shows a later epoch. Counting starts {_MARGIN_SECONDS} s after the "
        f"first loss, and lasts {seconds:g} s."
    )


def _numbers(figures: Figures) -> list[float]:
    """The epoch and the two losses of each line, as printed."""
    lines = re.findall(r"epoch +(\d+) +train (\S+) +test (\d+\.\d{3})", figures["output"])
    return [float(number) for line in lines for number in line]
