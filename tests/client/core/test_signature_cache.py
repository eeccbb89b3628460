import pytest

from support import models
from support.scripts import yard

LOAD = "from torchyard_client.core import signature_cache; import pathlib; saved = pathlib.Path('answers')\n"
LOAD += "saved.exists() and signature_cache.load(saved.read_bytes())\n"
SAVE = "\nsaved.write_bytes(signature_cache.export() or saved.read_bytes())"


@pytest.mark.parametrize(("model", "optimizer"), models.CASES)
def test_a_later_run_asks_almost_nothing_and_gives_the_same_losses(model, optimizer, tmp_path):
    first, later = (
        "\n".join(yard(LOAD + models.script(model, optimizer) + SAVE, tmp_path).lines) for _ in "12"
    )
    assert models.losses_in(later) == models.losses_in(first)
    assert (models.trips_in(first)[0] < 40, models.trips_in(later)[0] < 5) == (True, True), (
        first[-90:],
        later[-90:],
    )


def test_a_wrong_remembered_answer_is_an_error_once_and_is_then_forgotten(tmp_path):
    script = (
        LOAD
        + "try:\n    print(torch.arange(4.).narrow(0, 1, 2).tolist())\nexcept RuntimeError as e:\n    print(e)"
    )
    spoil = """
from torchyard.wire.messages import pack, unpack
for name, packed in signature_cache._answers.items():
    answer = unpack(packed)
    answer[1][0][3] = 0
    signature_cache._answers[name] = pack(answer)"""
    assert yard(script + spoil + SAVE, tmp_path).lines == ["[1.0, 2.0]"]
    assert "mispredicted" in yard(script + SAVE, tmp_path).out
    assert yard(script, tmp_path).lines == ["[1.0, 2.0]"]


def test_unreadable_answers_are_ignored(tmp_path):
    (tmp_path / "answers").write_bytes(b"\xc1 not answers")
    assert yard(LOAD + "print(torch.ones(1).item())", tmp_path).lines == ["1.0"]
