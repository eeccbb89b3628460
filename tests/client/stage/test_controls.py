import pytest

CONTROLS = """
    import math, ui
    def update():
        print(
            ui.slider("Rate", 1e-4, 1, 0.01, log=True, group="Training"),
            ui.slider("Units", 1, 8),
            ui.slider("Noise", 0, 1, step=0.1),
            ui.select("Curve", [math.sin, math.cos]).__name__,
            repr(ui.select("Batch", (8, 16.0), 16)),
            ui.checkbox("Pause"),
        )
"""


def choices(**values):
    return [(label, value, None, 1) for label, value in values.items()]


def test_controls_give_defaults_and_then_the_nearest_choice_that_fits(run, display, capsys):
    display.choices = [
        [],
        choices(Rate=0.5, Units=3.2, Noise=0.31, Curve="cos", Batch="8", Pause=True),
        choices(Rate="7", Units="many", Noise="nan", Curve="tan", Batch=8, Pause="false"),  # as from a link
    ]
    run(CONTROLS, frames=3)
    assert capsys.readouterr().out.splitlines() == [
        "0.01 1 0.0 sin 16.0 False",
        "0.5 3 0.3 cos 8 True",
        "1.0 1 0.0 sin 8 False",
    ]
    listed = display.messages[0]["controls"]
    assert [each["label"] for each in listed] == ["Rate", "Units", "Noise", "Curve", "Batch", "Pause"]
    assert (listed[0]["group"], listed[3]["options"]) == ("Training", ["sin", "cos"])


def test_an_earlier_runs_choice_is_taken_only_by_an_unchanged_control(run, display, capsys):
    run("import ui; ui.slider('a', 0, 9, 1), ui.slider('b', 0, 9, 1), ui.slider('c', 0, 9, 1)")
    display.choices = [
        [(each["label"], 7, each["signature"], 1) for each in display.messages[-1]["controls"]]
    ]
    run("import ui; print(ui.slider('a', 0, 9, 1), ui.slider('b', 0, 9, 2), ui.slider('c', 0, 8, 1))")
    assert capsys.readouterr().out == "7 2 1\n"


def test_an_action_is_true_once_for_each_press_and_unchanged_controls_are_not_sent_again(
    run, display, capsys
):
    display.choices = [[], choices(Go=True) * 2]
    run("import ui\ndef update(): print(ui.action('Go'), end=' ')", frames=6)
    assert capsys.readouterr().out == "False True True False False False "
    assert len(display.messages) == 2


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("slider(0, 1, 2)", "TypeError: ui.slider() takes text as its label, but got int"),
        ("slider('a', 1, 1)", "ValueError: ui.slider('a') needs low to be less than high"),
        ("slider('a', 0, 1, log=True)", "ValueError: ui.slider('a') has log=True, so low must be above 0"),
        ("slider('a', 0, 1, 2)", "ValueError: ui.slider('a') starts at 2, which is outside 0 to 1"),
        ("slider('a', 0, float('nan'))", "ValueError: ui.slider('a') takes a finite high"),
        ("select('a', 'xy')", "TypeError: ui.select() takes a list of options, but got str"),
        ("select('a', [])", "ValueError: ui.select('a') takes 1 to 500 options"),
        ("select('a', [1, '1'])", "ValueError: ui.select('a') has two options that both read '1'"),
        (
            "select('a', [1, 2], 3)",
            "ValueError: ui.select('a') starts at '3', which is not one of its options",
        ),
        (
            "action('a'), ui.checkbox('a')",
            "ValueError: ui.checkbox(): 'a' is already the label of a ui.action()",
        ),
        ("width(), [ui.action(str(n)) for n in range(101)]", "ValueError: A script may have 100 controls"),
    ],
)
def test_a_bad_control_is_explained(run, call, message):
    assert run(f"import ui\nui.{call}").failure.message.startswith(message)
