"""The browser's Python has one thread, which a script's threads take turns on."""

import pytest
from playwright.sync_api import expect

from browser.tab import Tab
from support.scripts import PRELUDE, native

THREADS = """
import asyncio, queue, threading, time
from threading import Thread

def started(target, *args, **options):
    thread = Thread(target=target, args=args, **options)
    thread.start()
    return thread

# Each has its own modes and locals, across turns.
w, own, turns = torch.ones(2, 2, requires_grad=True), threading.local(), threading.Barrier(2)
def look(): return (w @ w).requires_grad, (w @ w).dtype, getattr(own, "name", None), threading.current_thread().name
def work(seen):
    seen.append(look())
    own.name = "worker"
    with torch.autocast("cpu"):
        turns.wait(), turns.wait()
        seen.append(look())
own.name, seen = "main", []
with torch.no_grad():
    thread = started(work, seen, name="other")
    turns.wait()
    print(look(), thread.is_alive(), threading.active_count())
    turns.wait()
    thread.join()
print(seen, look(), thread.is_alive())

# A consumer gets each item as it is made, and a busy thread does not keep the others waiting.
items, taken = queue.Queue(), threading.Event()
def produce():
    items.put((w.sum() * 2).item())
    while not taken.is_set():
        pass
    items.put(None)
started(produce)
for item in iter(items.get, None):
    print(item)
    taken.set()

total, lock = [0], threading.RLock()
def add(count):
    for _ in range(count):
        with lock, lock:
            before = total[0]
            time.sleep(0.001)
            total[0] = before + torch.ones(()).item()
for thread in [started(add, 5) for _ in range(6)]:
    thread.join()
print(total, threading.Event().wait(0.01), threading.Semaphore(0).acquire(timeout=0.01))

def deep(levels, answers):
    return answers.get() if levels == 0 else sum(map(deep, [levels - 1], [answers]))
answers, results = queue.SimpleQueue(), []
divers = [started(lambda: results.append(deep(150, answers))) for _ in range(3)]
for number in range(3):
    threading.Timer(0.01, answers.put, [number]).start()
while any(each.is_alive() for each in divers):
    pass
started(lambda: results.append(asyncio.run(asyncio.sleep(0.01, 3)))).join()
print(sorted(results))

threading.excepthook = lambda failure: print(failure.exc_type.__name__, failure.thread.name)
started(lambda: torch.ones(2) @ torch.ones(3), name="failing").join()
started(threading.Event().wait, daemon=True)
started(sum, range(3_000_000)).join()  # it ends in a turn that has grown long
"""


def test_threads_give_what_native_ones_give_and_a_script_waits_for_them(tab):
    late = "started(lambda: (time.sleep(0.1), print('late')))"
    assert tab.run(PRELUDE + THREADS + late).splitlines() == [*native(THREADS).lines, "late"]


@pytest.mark.long
def test_stop_ends_every_thread_and_a_deadlock_is_an_error(tab):
    tab.start("""
        import threading, time, torch
        try:
            threading.Event().wait()
        except RuntimeError as error:
            print(error)
        def spin(name):
            try:
                print(name, "spins")
                while True: torch.ones(2).sum().item()
            finally:
                print(name, "ends")
        threading.Thread(target=spin, args=["daemon"], daemon=True).start()
        thread = threading.Thread(target=spin, args=["other"])
        thread.start()
        thread.join()
    """)
    tab.wait_for_output("other spins")
    tab.stop()
    assert tab.output.startswith("This wait would never end")
    for name in ("daemon", "other"):
        expect(tab.console).to_contain_text(f"{name} ends")
    assert "Traceback" not in tab.output


@pytest.mark.long
def test_threads_go_on_between_frames_and_after_the_script(tab):
    tab.run("""
        import sys, threading, time
        ticks = []
        def tick():
            while len(ticks) < 100:
                ticks.append(time.sleep(0.02))
            print("all ticked")
        threading.Thread(target=tick, daemon=True).start()
        def update():
            if len(ticks) > 3: sys.exit()
    """)
    expect(tab.console).to_contain_text("all ticked")


@pytest.mark.long
def test_without_jspi_a_thread_says_why_it_cannot_start(new_profile, server):
    tab = Tab(new_profile(jspi=False), f"{server.url}/examples/curve_fit#token={server.token}")
    source = "import threading\nprint(threading.Event().wait(0.01))\nthreading.Thread().start()"
    output = tab.run(source, "failed")
    assert output.startswith("False")
    assert "threads need a browser that can pause Python" in output
