"""The benchmark refuses wrong losses, and a part rewrites only its own figures in the page."""

import pytest

from support.load import checks, page, report

NATIVE = {"steps": 800, "losses": [2.3, 0.5, 0.008], "last": 4e-5}


def test_losses_that_differ_by_rounding_pass():
    ours = {"steps": 800, "losses": [2.3, 0.500001, 0.00800002], "last": 4.001e-5}
    checks.check_training("mlp", ours, NATIVE)


@pytest.mark.parametrize(
    "fault",
    [
        {"losses": [2.3, 0.5, 0.00802]},
        {"losses": [2.3, float("nan"), 0.008]},
        {"losses": [2.3, 0.5]},
        {"last": 0.0},
        {"last": 8e-5},
        {"steps": 400},
    ],
)
def test_wrong_losses_fail_however_small_they_are(fault):
    with pytest.raises(checks.BenchmarkError, match="mlp"):
        checks.check_training("mlp", NATIVE | fault, NATIVE)


def test_a_part_replaces_its_own_section_and_headlines(tmp_path):
    copy = tmp_path / "performance.md"
    copy.write_text(page.PAGE.read_text())

    def write(name, title, rate):
        found = report.Report()
        samples = {"a": [rate], "b": [1, 2, 9]}
        found.judge_each(f"rate of {name}", samples, "at least", {"a": 5, "b": 3}, "x", headline=True)
        found.note(f"The method of {name} gave {rate}.")
        page.write_part(name, title, found, copy)
        return copy.read_text()

    write("plain", "Plain loops", 4)
    before = write("new", "A new part", 6)
    assert "| rate of new: a, b | at least 5x, 3x | 6x, 2x | **missed:** b | [new](#a-new-part) |" in before
    assert before.index("[plain](#") < before.index("[visits](#") < before.index("[new](#")
    expected = before.replace("4x, 2x | **missed:** a, b", "7x, 2x | **missed:** b")
    assert write("plain", "Plain loops", 7) == expected.replace("of plain gave 4", "of plain gave 7")
