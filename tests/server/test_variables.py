"""How `TORCHYARD_*` variables are spelt, and what is said of a bad one."""

from dataclasses import replace

import pytest

from torchyard.runs.policy import Policy
from torchyard.runs.settings import read_policy
from torchyard.settings import SettingsError
from torchyard.shares.settings import ShareSettings


def test_units_and_spellings(monkeypatch):
    given = {"SHARE_MIB": " 0.5", "SHARE_DAYS": "1e9", "SHARES_A_MINUTE": "1_000.2", "STORE_MIB": ""}
    for name, text in given.items():
        monkeypatch.setenv(f"TORCHYARD_{name}", text)
    monkeypatch.setenv("torchyard_recording_mib", "1")
    limits = ShareSettings()
    assert (limits.share_bytes, limits.share_seconds, limits.shares_a_minute) == (
        2**19,
        36_500 * 86_400,
        1001,
    )
    assert (limits.store_bytes, limits.recording_bytes) == (4 * 2**40, 16 * 2**20)


def test_a_profiles_variable_changes_only_that_limit(monkeypatch):
    monkeypatch.setenv("TORCHYARD_PUBLIC_MIB_A_SECOND", "3")
    assert read_policy() == Policy(public=replace(Policy.public, bytes_a_second=3 * 2**20))


@pytest.mark.parametrize(
    ("name", "text", "complaint"),
    [
        ("SHARE_MIB", "1025", "must be at most 1024."),
        ("SHARE_DAYS", "inf", "must be a number above zero, not 'inf'."),
        ("SHARES_A_MINUTE", "[1]", "must be a number above zero, not '[1]'."),
    ],
)
def test_a_bad_value_is_named(monkeypatch, name, text, complaint):
    monkeypatch.setenv(f"TORCHYARD_{name}", text)
    with pytest.raises(SettingsError) as refusal:
        ShareSettings()
    assert str(refusal.value) == f"TORCHYARD_{name} {complaint}"
