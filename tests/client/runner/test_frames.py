import pytest


def test_a_frame_is_input_update_draw_and_callbacks_come_between(run, display, capsys):
    display.input = [[{"kind": "down", "x": 3, "y": 4}, {"kind": "keydown", "key": "A"}]]
    source = """
        def on_click(x, y): print("click", x, y, end=", ")
        def on_key(key): print("key", key, end=", ")
        def update():
            session.late.append(lambda: print("callback"))
            print("update", end=", ")
        def draw(): print("draw", end=", ")
    """
    assert run(source, frames=2).status == 0
    assert capsys.readouterr().out == "click 3 4, key A, update, draw, callback\nupdate, draw, callback\n"


def test_either_function_alone_starts_frames(run, capsys):
    run("def update(): print('u', end='')", frames=2)
    run("def draw(): print('d', end='')", frames=3)
    assert capsys.readouterr().out == "uuddd"


def test_variables_named_like_the_functions_start_no_frames(run):
    assert run("update = 0.1; draw = False").status == 0


@pytest.mark.parametrize(
    "helper",
    [
        "def update(w, lr): ...",
        "def draw(*, axes): ...",
        "import functools\n@functools.cache\ndef update(w): ...",
        "import functools\nupdate = functools.partial(lambda w, lr: 0, lr=1)",
        "class Cell:\n    def forward(self, x): ...\n    def __call__(self, *args): self.forward(*args)\nupdate = Cell()",
        "class update:\n    def __init__(self): raise ValueError",
        "update = {}.update",
        "from packaging.markers import default_environment as draw",
    ],
)
def test_a_helper_with_a_frame_functions_name_starts_no_frames(run, display, helper):
    display.input = [[{"kind": "keydown", "key": "A"}]]
    assert run(f"{helper}\ndef on_key(key): raise ValueError", frames=1).status == 0


def test_frames_call_what_needs_no_arguments_and_pass_over_a_helper(run, capsys):
    run("def update(w): print('u', end='')\ndef draw(size=1): print('d', end='')", frames=2)
    assert capsys.readouterr().out == "dd"


def test_exit_in_a_frame_ends_the_loop_and_shows_what_was_drawn(run, display):
    outcome = run("import sys, ui\ndef draw():\n    ui.text(1, 2, 'last', 'red')\n    sys.exit()")
    assert outcome.status == 0
    assert [shape[-1] for batch in display.batches for shape in batch] == ["last"]


def test_an_error_in_a_frame_ends_the_loop_at_its_line(run):
    outcome = run("def update():\n    raise ValueError('bad frame')")
    assert (outcome.status, outcome.failure.message, outcome.failure.line) == (1, "ValueError: bad frame", 2)


def test_an_async_update_finishes_before_draw_and_tasks_go_on_between_frames(run, capsys):
    source = """
        import asyncio
        async def count():
            global turns
            while True:
                await asyncio.sleep(0)
                turns += 1
        turns, seen = 0, []
        task = asyncio.create_task(count())
        await asyncio.sleep(0)
        async def update():
            await asyncio.sleep(0)
            seen.append(turns)
        def draw():
            print(len(set(seen)), end="")
    """
    assert run(source, frames=3).status == 0
    assert capsys.readouterr() == ("123", "")


def test_headless_frames_are_counted_and_each_sees_the_last_ones_callbacks(tmp_path, session, capsys):
    from torchyard_client.runner.lifecycle import run_headless

    entry = tmp_path / "main.py"
    entry.write_text(
        "done = []\n"
        "def update():\n"
        "    print(len(done), end='')\n"
        "    session.late.append(lambda: done.append(1))\n"
    )
    assert run_headless(entry, session, frames=4) == 0
    assert capsys.readouterr().out == "0123"
