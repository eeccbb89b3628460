"""The browser's Python has no threads, so a pool runs its tasks in turn."""

from support.scripts import PRELUDE, native

POOLS = """
import asyncio, contextvars
from concurrent.futures import ThreadPoolExecutor, as_completed, wait
from multiprocessing.dummy import Pool
from multiprocessing.pool import ThreadPool

w = torch.ones(2, 2, requires_grad=True)
place = contextvars.ContextVar("place", default="nowhere")
place.set("main")
def modes(): return (w @ w).requires_grad, (w @ w).dtype, place.get(), torch.ones(1).device

started = []
with ThreadPoolExecutor(1, initializer=started.append, initargs=("once",)) as pool:
    print(list(pool.map(pow, range(4), range(4))), started)
    print(sorted(each.result() for each in as_completed([pool.submit(abs, -n) for n in range(3)])))
    failed = pool.submit(int, "x")
    print(len(wait([failed]).done), repr(failed.exception()))
    with torch.no_grad(), torch.autocast("cpu"), torch.device("meta"):
        print(pool.submit(modes).result(), modes())
try: pool.submit(abs, 1)
except RuntimeError as error: print(error)
with ThreadPoolExecutor(initializer=int, initargs=("x",)) as broken:
    print(type(broken.submit(abs, 1).exception()).__name__)

with ThreadPool(2) as pool:
    print(pool.map(abs, [-1, -2]), pool.starmap(pow, [(2, 3)]), list(pool.imap(str, [1])), pool.apply(max, (1, 2)))
    pool.apply_async(abs, (-5,), callback=print).wait()
    pool.map_async(int, ["1", "x"], error_callback=print).wait()
print(sorted(Pool(2).imap_unordered(abs, [-2, 1])), asyncio.run(asyncio.to_thread(abs, -7)))
"""


def test_pools_give_what_threads_give(tab):
    assert tab.run(PRELUDE + POOLS).splitlines() == native(POOLS).lines


def test_stop_ends_the_script_and_not_just_its_task(tab):
    tab.start("""
        from concurrent.futures import ThreadPoolExecutor
        def spin():
            print("spinning")
            while True: pass
        ThreadPoolExecutor().submit(spin)
        print("went on")
    """)
    tab.wait_for_output("spinning")
    tab.stop()
    assert "went on" not in tab.output
    assert tab.page.get_by_test_id("status").text_content().startswith("Stopped at main.py")
