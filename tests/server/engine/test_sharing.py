"""The arithmetic of turns and of memory, against a simulated kernel."""

from collections import Counter

import pytest

from torchyard.engine.process.budgets import Budget, GpuMemory, Holding
from torchyard.engine.process.scheduler import Share, Turns
from torchyard.engine.system.limits import SEAT_BYTES, Allowance

TICK = 0.05
GIB = 2**30


def simulate(cores, shares, ticks=2000, turns=None):
    """The kernel gives each runnable thread the same. Gives each share's cores, and the most threads at once."""
    turns, spent, most = turns or Turns(cores), Counter(), 0
    for tick in range(ticks):
        threads = sum(share.width for share in shares if not share.held)
        most = max(most, threads if tick > 10 else 0)
        for share in shares:
            amount = 0 if share.held else TICK * share.width * min(1, cores / threads)
            spent[share] += amount / (ticks * TICK)
            share.note(working=True, spent=amount)
        turns.decide(shares, tick * TICK)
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
    shares = [Share(person, width) for person, each in widths.items() for width in each]
    spent, _ = simulate(cores, shares)
    for person, cores_due in expected.items():
        own = [spent[share] for share in shares if share.person == person]
        assert sum(own) == pytest.approx(cores_due, rel=0.1)
        assert min(own) > 0.8 * max(own)


@pytest.mark.parametrize("person_of", [str, lambda _: "owner"])
def test_equals_on_one_thread_each_are_never_held(person_of):
    shares = [Share(person_of(n)) for n in range(30)]
    turns = Turns(2)
    for _ in range(50):
        simulate(2, shares, 1, turns)
        assert not any(share.held for share in shares)
    assert turns.threads == 1


def test_engines_on_every_core_take_turns_and_keep_their_threads():
    turns, shares = Turns(8), [Share("owner", 8) for _ in range(3)]
    spent, most = simulate(8, shares, turns=turns)
    assert (most, turns.threads) == (8, None)
    assert list(spent.values()) == pytest.approx([8 / 3] * 3, rel=0.05)


def test_time_spent_idle_is_not_saved_up():
    turns, early, late = Turns(1), Share("early"), Share("late")
    for tick in range(1000):
        early.note(working=True, spent=TICK)
        late.note(working=False, spent=0)
        turns.decide([early, late], tick * TICK)
        assert not early.held
    spent, _ = simulate(1, [early, late], 100, turns)
    assert spent[early] > 0.45


def test_each_engine_has_room_up_to_the_nearest_limit_and_always_for_a_seat():
    student = Allowance("student", person_memory_bytes=3 * GIB)
    holdings = [
        Holding(Allowance("visitor", memory_bytes=GIB), 0),
        Holding(student, 2 * GIB),
        Holding(student, 0),
        Holding(Allowance("owner"), 4 * GIB),
    ]
    rooms = list(Budget(10 * GIB, device=False).rooms(holdings))
    assert [room.most for room in rooms] == [GIB, 3 * GIB, GIB, 8 * GIB - 2 * SEAT_BYTES]
    assert [room.limit.split("TORCHYARD_")[1][:6] for room in rooms] == [
        "ENGINE",
        "PERSON",
        "PERSON",
        "TOTAL_",
    ]
    assert next(Budget(GIB, device=False).rooms(holdings)).most == SEAT_BYTES


def test_allocators_are_offered_what_contexts_and_spares_leave_of_a_gpu():
    mib = 2**20
    budget = GpuMemory(16 * GIB, context=400 * mib, seat=128 * mib).budget(working=20, waiting=2)
    holdings = [Holding(Allowance(), 0)] * 20
    assert next(budget.rooms(holdings)).most == 16 * GIB - 22 * 400 * mib - 21 * 128 * mib
    assert not budget.is_overdrawn(holdings)
    assert budget.is_overdrawn([Holding(Allowance(), 5 * GIB), *holdings[1:]])


def test_the_largest_engine_of_an_excess_is_the_one_to_go():
    student = Allowance("student", person_memory_bytes=2 * GIB)
    holdings = [Holding(student, GIB), Holding(Allowance("owner"), 5 * GIB), Holding(student, 2 * GIB)]
    index, limit = Budget(10 * GIB, device=False).offender(holdings)
    assert (index, "one person's runs" in limit) == (2, True)
    assert Budget(10 * GIB, device=False).offender(holdings[:2]) is None
    assert Budget(5 * GIB, device=False).offender(holdings[:2])[0] == 1
