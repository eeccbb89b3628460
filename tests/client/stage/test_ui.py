import pytest


def test_a_frames_shapes_travel_as_one_batch(run, display):
    source = """
        import fractions, ui
        ui.canvas(200, 100)
        def draw():
            ui.clear("black")
            ui.rect(1, 2, 3, fractions.Fraction(9, 2), "red")
            ui.circle(5, 6, 7, "green")
            ui.line(8, 9, ui.width(), ui.height(), "blue")
            ui.font(20)
            ui.text(10, 11, 12, "white")
    """
    run(source, frames=3)
    frame = [
        (0, 0, 0, 0, 0, "black", ""),
        (1, 1, 2, 3, 4.5, "red", ""),
        (2, 5, 6, 7, 0, "green", ""),
        (3, 8, 9, 200, 100, "blue", ""),
        (4, 10, 11, 20, 0, "white", "12"),
    ]
    assert (display.size, display.batches[-3:]) == ((200, 100), [frame] * 3)


def test_many_shapes_go_in_bounded_batches_each_after_a_wait_for_room(run, display):
    run("import ui\nfor i in range(25_000): ui.rect(i, 0, 1, 1, 'red')")
    assert [len(batch) for batch in display.batches] == [10_000, 10_000, 5_000]
    assert display.waits == display.flush_requests == 3


def test_without_frames_only_whole_pictures_go_and_at_most_one_in_a_frames_time(run, display, monkeypatch):
    clock = [100.0]
    monkeypatch.setattr("time.monotonic", lambda: clock[0])
    monkeypatch.setattr("builtins.clock", clock, raising=False)
    source = """
        import ui
        for i in range(12):
            ui.clear("black")
            ui.text(0, 0, i, "white")
            ui.text(0, 9, i, "white")
            clock[0] += 0.005
    """
    run(source)
    assert [[shape[-1] for shape in batch] for batch in display.batches] == [
        ["", str(i), str(i)] for i in (0, 4, 8, 11)
    ]


def test_clicks_last_a_frame_and_keys_while_held(run, display, capsys):
    display.input = [
        [
            {"kind": "down", "x": 15, "y": 15},
            {"kind": "up", "x": 15, "y": 16},
            {"kind": "keydown", "key": " "},
        ],
        [{"kind": "move", "x": 1, "y": 2}, {"kind": "keydown", "key": "A"}],
        [{"kind": "down", "x": 99, "y": 15}, {"kind": "keyup", "key": "a"}],
        [{"kind": "blur"}],
    ]
    source = """
        import ui
        def draw():
            print(ui.button(10, 10, 20, 20, "Go"), ui.clicked(), ui.mouse(), ui.key("Space"), ui.key("a"))
    """
    run(source, frames=4)
    assert capsys.readouterr().out.splitlines() == [
        "True True (15, 16, False) True False",
        "False False (1, 2, False) True True",
        "False True (99, 15, True) True False",
        "False False (99, 15, False) False False",
    ]


def test_without_frames_a_click_is_seen_once(run, display, capsys):
    display.input = [[], [{"kind": "down", "x": 5, "y": 5}]]
    run("import ui; print([ui.clicked(), ui.button(50, 50, 9, 9, 'Far'), ui.clicked(), ui.clicked()])")
    assert capsys.readouterr().out == "[False, False, True, False]\n"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            "rect('1', 2, 3, 4, 'red')",
            "TypeError: ui.rect() takes numbers for positions and sizes, but got str",
        ),
        ("circle(1, 2, 3, (255, 0, 0))", "TypeError: ui.circle() takes a CSS colour"),
        ("clear(None)", "TypeError: ui.clear() takes a CSS colour"),
        ("canvas(0, 10)", "ValueError: ui.canvas() takes sides from 1 to 4096, but got 0 by 10"),
        ("canvas(10, float('nan'))", "ValueError: ui.canvas() takes sides from 1 to 4096"),
        ("font(1000)", "ValueError: ui.font() takes a size from 1 to 512"),
        ("key(32)", "TypeError: ui.key() takes a key's name"),
    ],
)
def test_a_bad_argument_is_explained_at_the_users_line(run, call, message):
    failure = run(f"import ui\nui.{call}").failure
    assert failure.message.startswith(message)
    assert (failure.file, failure.line) == ("main.py", 2)
