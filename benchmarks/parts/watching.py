"""What it costs to watch a run for a loss that is not finite, and for silent mistakes."""

from benchmarks.command import say
from benchmarks.rig.bench import Bench
from benchmarks.rig.peers import Figures
from benchmarks.rig.server import serve
from benchmarks.rig.tab import QUIET_PATH, open_tab
from benchmarks.rounds import each

_WORKLOADS = ("tiny", "mlp", "gpt")


def measure(bench: Bench) -> None:
    workloads = bench.chosen or _WORKLOADS
    results: dict[tuple[bool, bool], dict[str, list[Figures]]] = {}
    # A Run of its own: once a run has used an operation that needs the checks, its plain loops keep them.
    with (
        serve("cpu", TORCHYARD_COMPILE="0") as server,
        open_tab(bench.browser, server.link(QUIET_PATH)) as tab,
    ):
        peer = tab.start_peer()
        for rooted, prepared in ((False, False), (False, True), (True, False), (True, True)):
            for name in workloads[:2] if rooted else workloads:
                say(f"watching {name}")
                case = {"workload": name, "prepared": prepared, "rooted": rooted, "seconds": bench.seconds}
                rounds = [peer.ask("watching.cost", **case) for _ in range(bench.rounds)]
                results.setdefault((rooted, prepared), {})[name] = rounds
    for (rooted, prepared), by_workload in results.items():
        way = ("a flat prepared step" if prepared else "a plain loop") + " with a square root" * rooted
        costs = {
            name: [100 * (ratio - 1) for ratio in each(rounds, "ratio")]
            for name, rounds in by_workload.items()
        }
        bench.report.judge_each(f"cost of the notices in {way}", costs, "under", 3, "%", headline=not rooted)
    trips = [figures["trips"] for case in results.values() for rounds in case.values() for figures in rounds]
    bench.report.judge("round trips that the notices add", [max(trips)], "at most", 0, "", headline=True)
    bench.report.note(
        "The peer is the same loop after `torch.yard.explain(False)`, in alternating slices of 50 ms or more. A square "
        "root's gradient can fail, so its result is checked at every step. The compiled tier has its own check."
    )
