"""Output that comes faster than a page can draw it."""

import pytest

COUNT = 20_000
FLOOD = f"""
    import sys, time

    for turn in range({COUNT}):
        print("out", turn)
        print("err", turn, file=sys.stderr)
        time.sleep(0)
"""
_COUNT_CHANGES = """(log) => {
    window.changes = 0;
    new MutationObserver(() => changes++).observe(log, { childList: true, subtree: true, characterData: true });
}"""


@pytest.mark.long
def test_streams_that_take_turns_between_waits_are_drawn_in_batches_and_end_whole(tab):
    tab.console.evaluate(_COUNT_CHANGES)
    printed = tab.run(FLOOD)
    assert printed.endswith("".join(f"out {turn}\nerr {turn}\n" for turn in range(COUNT - 300, COUNT)))
    assert tab.page.evaluate("changes") < COUNT / 20
