"""The limit on how often a person may ask."""

import pytest

from torchyard.accounts.rates import RateLimit
from torchyard.http.problems import Problem


def test_a_rate_allows_a_burst_and_then_says_how_long_to_wait(monkeypatch):
    now = 1000.0
    monkeypatch.setattr("torchyard.accounts.rates.time", type("Clock", (), {"monotonic": lambda: now}))
    rate = RateLimit(3, "shares", "SETTING")
    for person in ("one", "one", "one", "two"):
        rate.spend(person)
    with pytest.raises(Problem, match="3 shares a minute") as refusal:
        rate.spend("one")
    assert (refusal.value.status, refusal.value.headers["Retry-After"]) == (429, "20")
    now += 20
    rate.spend("one")
