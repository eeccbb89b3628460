"""How memory is divided among engines."""

from torchyard.engine.process.budgets import Budget, GpuMemory, Holding
from torchyard.engine.system.limits import SEAT_BYTES, EngineLimits, Offer

GIB = 2**30


def test_each_engine_has_room_up_to_the_nearest_limit_and_always_for_a_seat():
    student = EngineLimits("student", person_memory_bytes=3 * GIB)
    holdings = [
        Holding(EngineLimits("visitor", memory_bytes=GIB), 0),
        Holding(student, 2 * GIB),
        Holding(student, 0),
        Holding(EngineLimits("owner"), 4 * GIB),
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
    holdings = [Holding(EngineLimits(), 0)] * 20
    assert next(budget.rooms(holdings)).most == 16 * GIB - 22 * 400 * mib - 21 * 128 * mib
    assert not budget.is_overdrawn(holdings)
    assert budget.is_overdrawn([Holding(EngineLimits(), 5 * GIB), *holdings[1:]])


def test_the_largest_engine_of_an_excess_is_the_one_to_go():
    student = EngineLimits("student", person_memory_bytes=2 * GIB)
    holdings = [Holding(student, GIB), Holding(EngineLimits("owner"), 5 * GIB), Holding(student, 2 * GIB)]
    index, limit = Budget(10 * GIB, device=False).offender(holdings)
    assert (index, "one person's runs" in limit) == (2, True)
    assert Budget(10 * GIB, device=False).offender(holdings[:2]) is None
    assert Budget(5 * GIB, device=False).offender(holdings[:2])[0] == 1


def test_offered_host_memory_counts_as_free_and_its_engine_goes_only_once_that_is_taken():
    ada, bo, cy = (EngineLimits(name, person_memory_bytes=6 * GIB) for name in ("ada", "bo", "cy"))
    budget = Budget(10 * GIB, device=False)

    def holdings(adas, bos):
        unused = [
            (cy, 2**20, Offer(9000, True)),
            (cy, 2 * GIB, Offer(100, True)),
            (ada, 5 * GIB, Offer(20, False)),
        ]
        return [Holding(*each) for each in [*unused, (ada, adas), (bo, bos)]]

    assert [room.most for room in budget.rooms(holdings(0, 0))][3:] == [6 * GIB, 5 * GIB - SEAT_BYTES]
    assert budget.leaver(holdings(GIB, GIB)) is None
    assert budget.leaver(holdings(2 * GIB, 0)) == 2
    assert budget.leaver(holdings(0, 4 * GIB)) == 1


def test_on_a_gpu_an_offered_engine_goes_if_another_could_not_hold_as_much_or_was_refused():
    budget, ada = Budget(24 * GIB, device=True), EngineLimits("ada", person_device_bytes=6 * GIB)

    def obstacle(limits, used, refused=False):
        return budget.obstacle([Holding(limits, used, Offer(100, True)), Holding(ada, 0)], [False, refused])

    assert (obstacle(ada, 2 * GIB), obstacle(ada, 2 * GIB, refused=True), obstacle(ada, 4 * GIB)) == (
        None,
        0,
        0,
    )
    owner = EngineLimits("owner")
    assert (obstacle(owner, 14 * GIB, refused=True), obstacle(owner, 20 * GIB)) == (None, 0)
