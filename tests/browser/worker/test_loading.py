"""DataLoader in the browser, whose Python keeps its iterators, caches and files otherwise than the tests' own."""

import pytest

from client.loading.random_data_sets import script
from client.loading.worker_scripts import OWN, START
from support.scripts import PRELUDE, native


@pytest.mark.long
def test_each_worker_has_its_own_state(tab):
    source = START + "".join(OWN.values())
    assert tab.run(PRELUDE + source).splitlines() == native(source).lines


@pytest.mark.long
@pytest.mark.parametrize("workers", [False, True])
def test_random_data_sets_load_as_natively(tab, workers):
    source = script(20, 12, workers)
    assert tab.run(PRELUDE + source).splitlines() == native(source).lines
