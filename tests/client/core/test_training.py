import functools

import pytest

from support import models
from support.scripts import yard

native_losses = functools.cache(models.native_losses)


def train(model, optimizer, style):
    text = "\n".join(yard(models.script(model, optimizer, style)).lines)
    return models.losses_in(text), models.trips_in(text)


@pytest.mark.parametrize("optimizer", models.OPTIMIZERS)
@pytest.mark.parametrize("model", models.MODELS)
def test_a_plain_loop_equals_native_at_one_round_trip_a_step(model, optimizer):
    losses, trips = train(model, optimizer, "plain")
    assert losses == native_losses(model, optimizer)
    assert trips[1:] == [1] * (models.STEPS - 1)


@pytest.mark.parametrize(("model", "optimizer"), models.CASES)
def test_a_compiled_step_equals_native(model, optimizer):
    losses, trips = train(model, optimizer, "compiled")
    assert losses == native_losses(model, optimizer)
    assert trips[1:] == [1] * (models.STEPS - 1)


@pytest.mark.parametrize(("model", "optimizer"), models.CASES)
def test_a_prepared_step_is_within_the_fused_tolerance(model, optimizer):
    losses, trips = train(model, optimizer, "prepared")
    assert losses == pytest.approx(native_losses(model, optimizer), rel=1e-4)
    assert trips == [1] * models.STEPS
