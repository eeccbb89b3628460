"""Pyodide's Python has other bytecode than the tests', and a `try` is read from it."""

from support.catching import CATCHING, NOT_CATCHING
from support.scripts import native


def test_every_kind_of_try_catches_a_bad_label_at_its_line(tab):
    assert tab.run(CATCHING).splitlines() == native(CATCHING).lines


def test_a_loop_that_could_catch_nothing_gains_no_round_trip(tab):
    assert [line.split()[1] for line in tab.run(NOT_CATCHING).splitlines()] == ["0"] * 7
