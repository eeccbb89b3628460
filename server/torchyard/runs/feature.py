"""Starting and stopping runs. The relay's routes are apart, since they go before all others."""

from torchyard.accounts.events import Events
from torchyard.http.features import Access, Feature
from torchyard.runs import routes, sandbox
from torchyard.runs.metrics import RunMetrics
from torchyard.runs.registry import Runs

RUN_PATH = "/api/v1/runs/[0-9a-f]{32}"


def runs_feature(runs: Runs, events: Events) -> Feature:
    metrics = RunMetrics(runs, events)
    events.registry.register(metrics)
    runs.on_end.append(metrics.note_end)
    return Feature(
        api=[routes.router],
        pages=[sandbox.router],
        access={
            Access.RUNNER: "/api/v1/runs(/[^/]+(/rest)?)?",
            Access.OPEN: "/sandbox/[^/]+",
            Access.SANDBOX: f"{RUN_PATH}/(socket|exchange)",
        },
        services=[runs],
        tasks=[runs.maintain],
    )
