import subprocess
import sys

import pytest


def test_a_script_is_main_and_has_its_arguments_and_siblings(run, capsys, tmp_path):
    source = """
        import pickle, sys, helper
        class Note: pass
        copy = pickle.loads(pickle.dumps(Note()))
        print(__name__, __file__, sys.argv[1:], helper.answer, type(copy).__name__)
    """
    assert run(source, args=["--fast"], helper="answer = 42").status == 0
    assert capsys.readouterr().out == f"__main__ {tmp_path / 'main.py'} ['--fast'] 42 Note\n"


def test_sources_with_a_bom_crlf_or_an_encoding_line_run(run, capsys):
    source = b"\xef\xbb\xbfimport old\r\nif True:\r\n\tprint('\xc3\xa9', old.word)\r\n"
    assert run(source, old=b"# coding: latin-1\r\nword = '\xfc'\r\n").status == 0
    assert capsys.readouterr().out == "é ü\n"


def test_top_level_await_runs_tasks(run, capsys):
    source = """
        import asyncio
        async def double(n):
            await asyncio.sleep(0)
            return 2 * n
        print(await asyncio.gather(double(1), double(2)))
    """
    assert run(source).status == 0
    assert capsys.readouterr().out == "[2, 4]\n"


def test_a_script_can_start_its_own_event_loop(run, capsys):
    assert run("import asyncio; print(asyncio.run(asyncio.sleep(0, 'slept')))").status == 0
    assert capsys.readouterr().out == "slept\n"


@pytest.mark.parametrize(
    ("code", "status", "printed"), [("", 0, ""), ("0", 0, ""), ("3", 3, ""), ("'no data'", 1, "no data\n")]
)
def test_exit_works_as_in_python(run, capsys, code, status, printed):
    outcome = run(f"import sys; sys.exit({code})")
    assert (outcome.status, outcome.failure, capsys.readouterr().err) == (status, None, printed)


@pytest.mark.parametrize("ending", ["", "raise SystemExit"])
def test_callbacks_drain_before_a_script_ends(run, capsys, ending):
    run(f"session.late.append(lambda: print('callback')); print('entry'); {ending}")
    assert capsys.readouterr().out == "entry\ncallback\n"


def test_an_error_while_draining_fails_the_script(run):
    outcome = run("session.late.append(lambda: 1 / 0)")
    assert (outcome.status, outcome.failure.line) == (1, 1)


def test_a_lost_engine_is_a_sentence_and_no_traceback(run, capsys):
    outcome = run("from torchyard.wire.connection import ConnectionLost; raise ConnectionLost('It is gone.')")
    assert (outcome.status, outcome.connection_lost, capsys.readouterr().err) == (1, True, "It is gone.\n")


def test_an_interrupt_has_the_shells_status(run):
    assert run("raise KeyboardInterrupt").status == 130


@pytest.mark.parametrize(
    ("source", "helper", "place"),
    [
        ("import helper\nhelper.fail()", "def fail():\n    return {}['key']", ("helper.py", 2)),
        ("import helper", "\n\nx = 1\ny = (", ("helper.py", 2)),
        ("x = 1\nif x\n    pass", "", ("main.py", 2)),
        ("import json\njson.loads('{')", "", ("main.py", 2)),
        (
            "try:\n    1 / 0\nexcept Exception as e:\n    raise ValueError('second') from e",
            "",
            ("main.py", 4),
        ),
    ],
)
def test_a_traceback_is_pythons_own_and_the_users_line_is_blamed(
    run, capsys, tmp_path, source, helper, place
):
    outcome = run(source, helper=helper)
    native = subprocess.run([sys.executable, tmp_path / "main.py"], capture_output=True, text=True)
    assert (outcome.status, capsys.readouterr().err) == (native.returncode, native.stderr)
    assert (outcome.failure.file, outcome.failure.line) == place


def test_our_frames_are_hidden_under_await_in_causes_and_in_groups(run, capsys, tmp_path):
    source = """
        import asyncio, ui
        await asyncio.sleep(0)
        try:
            ui.font("large")
        except TypeError as error:
            raise ExceptionGroup("both", [error]) from error
    """
    run(source)
    frames = [line for line in capsys.readouterr().err.splitlines() if 'File "' in line]
    assert len(frames) == 3
    assert all(str(tmp_path / "main.py") in line for line in frames)


def test_an_error_that_cannot_be_printed_is_still_reported(run):
    outcome = run("class Odd(Exception):\n    __str__ = None\nraise Odd")
    assert (outcome.failure.message, outcome.failure.line) == ("Odd: <exception str() failed>", 3)


def test_a_late_error_is_marked_at_the_line_that_queued_its_call(run):
    failure = run("error = IndexError()\nerror.queued_at = (__file__, 1)\nraise error").failure
    assert (failure.file, failure.line) == ("main.py", 1)
