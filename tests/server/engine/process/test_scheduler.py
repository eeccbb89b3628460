"""The arithmetic of turns, against a simulated kernel."""

from collections import Counter

import pytest

from torchyard.engine.process.scheduler import Scheduler, Task

TICK = 0.05


def simulate(cores, tasks, ticks=2000, scheduler=None):
    """The kernel gives each runnable thread the same. Gives each task's cores, and the most threads at once."""
    scheduler, spent, most = scheduler or Scheduler(cores), Counter(), 0
    for tick in range(ticks):
        threads = sum(task.width for task in tasks if not task.held)
        most = max(most, threads if tick > 10 else 0)
        for task in tasks:
            amount = 0 if task.held else TICK * task.width * min(1, cores / threads)
            spent[task] += amount / (ticks * TICK)
            task.note(working=True, spent=amount)
        scheduler.decide(tasks, tick * TICK)
    return spent, most


@pytest.mark.parametrize(
    ("cores", "widths", "expected"),
    [
        (2, {"one": [1], "four": [1] * 4}, {"one": 1, "four": 1}),
        (2, {"wide": [2], "narrow": [1] * 8}, {"wide": 1, "narrow": 1}),
        (8, {"one": [1], "many": [1] * 20}, {"one": 1, "many": 7}),
        (2, {"greedy": [1] * 4} | {n: [1] for n in range(19)}, dict.fromkeys(["greedy", *range(19)], 0.1)),
    ],
)
def test_people_get_equal_shares_and_no_core_stands_idle(cores, widths, expected):
    tasks = [Task(person, width) for person, each in widths.items() for width in each]
    spent, _ = simulate(cores, tasks)
    for person, cores_due in expected.items():
        own = [spent[task] for task in tasks if task.person == person]
        assert sum(own) == pytest.approx(cores_due, rel=0.1)
        assert min(own) > 0.8 * max(own)


@pytest.mark.parametrize("person_of", [str, lambda _: "owner"])
def test_equals_on_one_thread_each_are_never_held(person_of):
    tasks = [Task(person_of(n)) for n in range(30)]
    scheduler = Scheduler(2)
    for _ in range(50):
        simulate(2, tasks, 1, scheduler)
        assert not any(task.held for task in tasks)
    assert scheduler.crowded


def test_engines_on_every_core_take_turns():
    scheduler, tasks = Scheduler(8), [Task("owner", 8) for _ in range(3)]
    spent, most = simulate(8, tasks, scheduler=scheduler)
    assert (most, scheduler.crowded) == (8, False)
    assert list(spent.values()) == pytest.approx([8 / 3] * 3, rel=0.05)


def test_time_spent_idle_is_not_saved_up():
    scheduler, early, late = Scheduler(1), Task("early"), Task("late")
    for tick in range(1000):
        early.note(working=True, spent=TICK)
        late.note(working=False, spent=0)
        scheduler.decide([early, late], tick * TICK)
        assert not early.held
    spent, _ = simulate(1, [early, late], 100, scheduler)
    assert spent[early] > 0.45
