"""A seeded slice of the conformance run. `scripts/conformance` runs all of it."""

import pickle

import pytest

from conformance.compare import save_slice
from support.scripts import in_fork, torch_sources
from support.second_device import SECOND

SEED = 0
SAMPLES_OF_EACH = {"cpu": 2, SECOND: 1}
REFUSED = ("jiterator", "unsafe_", "_backward", "slice")


@pytest.fixture(scope="module", params=["cpu", pytest.param(SECOND, marks=pytest.mark.long)])
def found(request, tmp_path_factory):
    target = tmp_path_factory.mktemp("conformance") / "verdicts"
    assert (
        in_fork(save_slice, torch_sources(), target, SAMPLES_OF_EACH[request.param], SEED, request.param) == 0
    )
    return pickle.loads(target.read_bytes())


def test_nothing_differs_from_native(found):
    assert [fault for verdict in found for fault in verdict.faults] == []


def test_the_slice_is_large_and_its_samples_are_valid(found):
    passing = [verdict for verdict in found if verdict.word == "passes"]
    assert len(passing) > 150
    assert [verdict.name for verdict in passing if verdict.vacuous == verdict.samples] == []


def test_only_the_known_entries_are_refused(found):
    refused = [verdict.name for verdict in found if verdict.word == "refused"]
    assert [name for name in refused if not any(word in name for word in REFUSED)] == []
