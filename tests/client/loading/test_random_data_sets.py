"""Random data sets give native's batches, and are left as native leaves them."""

import pytest

from client.loading.random_data_sets import script
from support.scripts import same


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.long) for seed in range(1, 9))])
@pytest.mark.parametrize(("workers", "count"), [(False, 50), (True, 16)])
def test_random_data_sets_load_as_natively(seed, workers, count):
    assert same(script(seed, count, workers)).count(f"data set {count - 1}") == 1
