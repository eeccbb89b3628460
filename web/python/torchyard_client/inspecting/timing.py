"""Times the parts of a training step on the engine, and then puts the model and the optimizer back.

Each step is sent as one message, so the engine never waits for the browser between two of its events.
"""

import contextlib
import copy
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch

from torchyard_client.core import machine
from torchyard_client.core.dispatch import query, tell
from torchyard_client.core.handle import Remote, new_remote
from torchyard_client.core.internals import id_of
from torchyard_client.core.keys import Loose
from torchyard_client.core.results import map_tensors
from torchyard_client.inspecting.dry_run import dry_run
from torchyard_client.inspecting.report import Report, table
from torchyard_client.inspecting.tape import unrecorded
from torchyard_client.transport import stepping
from torchyard_client.transport.session import session

PHASES = ("forward", "loss", "backward", "update")
MAX_STEPS = 1000
WARM_UP_STEPS = 3
_WHOLE_STEP_COMMANDS = 100_000


def time_step(
    model: Any, loss_fn: Callable[..., Any], optimizer: Any, x: Any, y: Any, steps: int
) -> tuple[dict[str, float], Report]:
    if not (callable(model) and callable(loss_fn) and hasattr(optimizer, "param_groups")):
        raise TypeError(
            "ui.time_step() takes a model, a loss function, an optimizer, an input and a target, in that order"
        )
    if not (isinstance(steps, int) and 1 <= steps <= MAX_STEPS):
        raise ValueError(f"ui.time_step() takes 1 to {MAX_STEPS} steps, but got {steps!r:.50}")
    inputs, target = map_tensors(
        [x if isinstance(x, tuple) else (x,), y], lambda tensor: tensor.detach().clone()
    )
    events: list[Remote] = []
    with (
        unrecorded(),
        stepping.uncounted(),
        _scratch_weights(optimizer, model, loss_fn) as weights,
        dry_run(model, loss_fn) as call,
        torch.enable_grad(),
    ):
        for step in range(WARM_UP_STEPS + steps):
            if step == WARM_UP_STEPS:
                trips, events = session.stats["round_trips"], []
            for weight in weights:
                weight.grad = None
            with _one_message():
                events.append(_event())
                output = call(model, inputs)
                events.append(_event())
                loss = call(loss_fn, [output, target])
                events.append(_event())
                loss.backward()
                events.append(_event())
                optimizer.step()
                events.append(_event())
        has_waited = session.stats["round_trips"] > trips
        intervals = query("intervals", Loose([id_of(event) for event in events]))["each"]
    return _report(
        {name: intervals[place :: len(PHASES) + 1] for place, name in enumerate(PHASES)}, has_waited
    )


def _report(times: dict[str, Sequence[float]], has_waited: bool) -> tuple[dict[str, float], Report]:
    medians = {name: statistics.median(each) for name, each in times.items()}
    phases = [
        {"name": name, "median": medians[name], "least": min(each), "most": max(each)}
        for name, each in times.items()
    ]
    notes = [
        f"{len(times['loss'])} steps on {machine.backend()}, timed there, after {WARM_UP_STEPS} to warm up."
    ]
    if has_waited:
        notes.append("This step waits for values or hooks, so its times include the network's.")
    text = table([(name, f"{median:.3g} ms") for name, median in medians.items()])
    return medians, Report("step time", {"kind": "timing", "phases": phases}, text, notes)


def _event() -> Remote:
    event = new_remote()
    tell("keep_event", Loose(id_of(event)))
    return event


@contextlib.contextmanager
def _one_message() -> Iterator[None]:
    session.flush()
    batch, session.batch = session.batch, _WHOLE_STEP_COMMANDS
    try:
        yield
    finally:
        session.batch = batch


@contextlib.contextmanager
def _scratch_weights(optimizer: Any, *modules: Any) -> Iterator[list[Any]]:
    """The steps work on copies. The originals come back in their own memory, which a prepared step may rely on."""
    weights = [weight for group in optimizer.param_groups for weight in group["params"]]
    weights += [
        each for module in modules if isinstance(module, torch.nn.Module) for each in module.parameters()
    ]
    saved = [(weight, weight.data, weight.grad) for weight in dict.fromkeys(weights)]
    state, groups, steps = optimizer.state, [dict(group) for group in optimizer.param_groups], session.steps
    try:
        optimizer.state = defaultdict(dict, {weight: copy.deepcopy(each) for weight, each in state.items()})
        for weight, data, _ in saved:
            weight.data = data.clone()
        yield [weight for weight, _, _ in saved]
    finally:
        for weight, data, gradient in saved:
            weight.data, weight.grad = data, gradient
        for group, settings in zip(optimizer.param_groups, groups, strict=True):
            group.update(settings)
        optimizer.state, session.steps = state, steps
