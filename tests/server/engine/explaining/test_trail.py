import tracemalloc

from torchyard.engine.explaining.trail import Trail
from torchyard.wire import VERSION
from torchyard.wire.findings import REMEMBERED_CALLS
from torchyard.wire.messages import CALL, pack


def test_the_trail_of_calls_takes_little_memory_and_stops_growing():
    trail, sizes = Trail(), []
    tracemalloc.start()
    try:
        for position in range(0, 4 * REMEMBERED_CALLS, 100):
            calls = [[CALL, 7, [at - 2, at - 1], [0.5], at, []] for at in range(position, position + 100)]
            trail.begin_message(position, pack([VERSION, position, calls]))
            trail.entries.extend((at, 7, None, ids, numbers, at) for _, _, ids, numbers, at, _ in calls)
            trail.end_message()
            sizes.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    assert max(sizes) - sizes[0] < 2**19  # as objects, the calls would take over 3 MB
    assert sizes[-1] - sizes[len(sizes) // 2] < 2**15
    last = range(3 * REMEMBERED_CALLS, 4 * REMEMBERED_CALLS)
    assert list(trail.remembered()) == [(at, 7, None, [at - 2, at - 1], [0.5], at) for at in last]
