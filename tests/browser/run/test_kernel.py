"""Stop, Pause, the prompt, cells, and the files of a run that lives on."""

import re
import textwrap

import pytest
from playwright.sync_api import expect

from browser.prompt import ask, put_cursor, run_cell
from browser.tab import Tab
from support.scripts import native

MODEL = """
import torch
torch.manual_seed(0)
model = torch.nn.Linear(4, 1)
optimizer = torch.optim.SGD(model.parameters(), 1e-4)
x, steps = torch.randn(8, 4), []
optimizer.register_step_post_hook(lambda *_: steps.append(1))

def step():
    optimizer.zero_grad()
    loss = model(x).pow(2).mean()
    loss.backward()
    optimizer.step()
    return loss
"""


def pause(tab):
    tab.page.get_by_test_id("pause").click()
    expect(tab.page.get_by_test_id("status")).to_have_text("Paused")


def test_a_loop_that_never_reads_pauses_and_stops_with_natives_weights(tab):
    tab.start(MODEL + "while True: step()\n# %%\ntorch.compile(step).prepare().run(10**9)")
    expect(tab.page.get_by_test_id("steps")).to_have_text(re.compile(r"[1-9][\d.,]* steps/s"))
    expect(tab.page.get_by_test_id("memory")).to_have_text(re.compile(r"[1-9][\d.]* [kM]B memory"))
    pause(tab)
    held = ask(tab, "len(steps)")
    assert ask(tab, "model(x).sum().item() and len(steps)") == held
    expect(tab.page.get_by_test_id("trip")).to_contain_text("ms round trip")
    tab.page.get_by_test_id("pause").click()
    expect(tab.page.get_by_test_id("steps")).to_be_visible()
    tab.stop()

    # The hook may have been interrupted, so there is one step of doubt, but none of being between two.
    count, weights = int(ask(tab, "len(steps)")), ask(tab, "model.weight.tolist()")
    assert count > int(held)
    assert (
        weights
        in native(
            f"{MODEL}for _ in range({count}): step()" + "\nprint(model.weight.tolist()); step()" * 2
        ).lines
    )
    expect(tab.state).to_have_text("stopped")

    ask(tab, "optimizer._optimizer_step_post_hooks.clear() or 'unhooked'")
    put_cursor(tab, "prepare()")
    tab.page.keyboard.press("Shift+Enter")
    expect(tab.page.get_by_test_id("steps")).to_be_visible()
    pause(tab)
    tab.stop()
    assert ask(tab, "model.weight.tolist()") != weights
    assert "Error" not in tab.output


def test_frames_pause_go_singly_and_take_a_new_draw(tab):
    source = """
        import ui
        frames = 0
        def update():
            global frames
            frames += 1
        # %%
        def draw(): ui.clear("#102030")
        # %%
        if frames: frames / 0
    """
    tab.start(source)
    tab.wait_for_pixels("#102030")
    expect(tab.page.get_by_test_id("status")).to_contain_text("Frames keep this script running")
    put_cursor(tab, "def draw")
    tab.page.keyboard.insert_text('; ui.rect(0, 0, 9, 9, "#ff00ff")')
    tab.page.keyboard.press("Shift+Enter")
    tab.wait_for_pixels("#ff00ff")
    tab.page.keyboard.press("Shift+Enter")  # the cursor has gone on to the next cell
    expect(tab.page.locator(".cm-failed-line")).to_contain_text("frames / 0")
    assert 'main.py", line 9' in tab.output
    expect(tab.state).to_have_text("running")

    pause(tab)
    before = int(ask(tab, "frames"))
    for count in (1, 2):
        tab.page.get_by_test_id("step").click()
        assert int(ask(tab, "frames")) == before + count
    tab.stop()
    assert int(ask(tab, "frames")) == before + 2
    run_cell(tab, "def draw", "line 6")
    expect(tab.page.get_by_test_id("step")).to_be_enabled()


def test_cells_start_a_run_see_edits_and_share_it_with_the_prompt(tab):
    source = """
        # %%
        !pip install torch
        import helper, torch
        total = torch.arange(4).sum() * helper.factor
        total
        # %%
        print(open("helper.py").read().upper())
    """
    tab.open(source, helper="factor = 7")
    expect(tab.editor.filter(has_text="arange")).to_be_visible()
    tab.page.locator(".cm-run-cell").first.click()
    tab.wait_for_output("tensor(42)")
    assert "Requirement already satisfied: torch" in tab.wait_for_end()

    tab.tabs.get_by_text("helper.py").click()
    tab.type_at_start("# edited\n")
    tab.tabs.get_by_text("main.py").click()
    run_cell(tab, "upper()", "# EDITED\nFACTOR = 7")
    expect(tab.console).to_contain_text("importlib.reload(helper)")

    prompt = tab.page.get_by_test_id("python-prompt")
    prompt.press_sequentially("for n in (1, 2):\nprint('times', total * n)\n\n")
    expect(tab.console).to_contain_text("times tensor(42)\ntimes tensor(84)")
    assert ask(tab, "missing").endswith("NameError: name 'missing' is not defined")
    expect(tab.state).to_have_text("finished")
    prompt.press("ArrowUp")
    prompt.press("ArrowUp")
    expect(prompt).to_have_value("for n in (1, 2):\n    print('times', total * n)")


def test_folders_made_renamed_and_deleted_in_the_tree_reach_a_living_run(tab):
    tab.run("import os; os.mkdir('own'); open('own/a', 'w').close(); os.remove('own/a')")
    listing = "sorted(path for path, _, _ in os.walk('.'))"
    tab.show_files()
    tab.pick("Add or export files", "New folder")
    tab.page.keyboard.type("data/cats\n")
    assert ask(tab, listing) == str([".", "./data", "./data/cats", "./own"])
    tab.row("data").press("F2")
    tab.page.keyboard.press("ControlOrMeta+a")
    tab.page.keyboard.type("pets\n")
    assert ask(tab, listing) == str([".", "./own", "./pets", "./pets/cats"])
    tab.row("pets").press("Delete")
    assert ask(tab, listing) == str([".", "./own"])


def test_files_outlive_a_stop_that_has_to_be_forced(tab):
    source = """
        import os, pathlib
        pathlib.Path("out").mkdir()
        pathlib.Path("out/draft.txt").write_text("renamed")
        os.rename("out", "results")
        os.remove("old.txt")
        for number in range(150):
            pathlib.Path(f"many{number}.bin").write_bytes(bytes([number]))
        with open("huge.bin", "wb") as huge:
            huge.truncate(3_000_000)
        log = open("log.txt", "w")
        print("flushed", file=log, flush=True)
        print("busy")
        while True:
            try:
                while True: pass
            except KeyboardInterrupt:
                print("caught")
    """
    tab.open_files({"main.py": textwrap.dedent(source).encode(), "old.txt": b"old"})
    tab.start()
    tab.wait_for_output("busy")
    tab.page.get_by_test_id("stop").click()
    tab.wait_for_output("caught")
    tab.page.get_by_role("button", name="End Python").click()
    tab.wait_for_end("stopped")
    expect(tab.page.get_by_test_id("status")).to_contain_text("its variables are gone")
    files = {
        name: content for name, content in tab.export().items() if name not in ("main.py", "torchyard.json")
    }
    many = {f"many{number}.bin": bytes([number]) for number in range(150)}
    assert files == {
        "results/draft.txt": b"renamed",
        "log.txt": b"flushed\n",
        "huge.bin": bytes(3_000_000),
        **many,
    }


@pytest.mark.long
def test_a_later_stop_ends_python_and_no_timer_of_the_page_does(new_profile, server):
    profile = new_profile()
    profile.clock.install()
    tab = Tab(profile, f"{server.url}/examples/curve_fit#token={server.token}")
    tab.start("print('busy')\nsum(range(10**15))")
    tab.wait_for_output("busy")
    tab.page.get_by_test_id("stop").dispatch_event("click")
    profile.clock.fast_forward("08:00:00")
    expect(tab.page.get_by_test_id("stop")).to_have_text("Force stop")
    expect(tab.state).to_have_text("running")
    tab.stop()

    tab.run("kept = 1\nunclosed = open('late.txt', 'w')\nunclosed.write('late')")
    assert tab.export()["late.txt"] == b"late"
    profile.clock.fast_forward("08:00:00")
    assert ask(tab, "kept") == "1"


@pytest.mark.long
def test_without_jspi_frames_pause_and_a_plain_loop_is_ended(new_profile, server):
    tab = Tab(new_profile(jspi=False), f"{server.url}/examples/curve_fit#token={server.token}")
    tab.start("import torch, ui\nx = torch.ones(2)\ndef draw(): ui.clear('#102030')")
    tab.wait_for_pixels("#102030")
    pause(tab)
    tab.stop()
    assert ask(tab, "x.sum()") == "tensor(2.)"

    tab.start(MODEL + "print('training')\nwhile True: step()")
    tab.wait_for_output("training")
    tab.end_python()
    expect(tab.page.get_by_test_id("status")).to_contain_text("its variables are gone")
