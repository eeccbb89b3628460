"""A short term of the load command's, on both databases."""

import subprocess

import pytest

from support.load import postgresql, term


@pytest.mark.long
@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_nothing_acknowledged_is_lost_to_a_crash_a_full_disk_or_a_restore(database):
    if subprocess.run(["env", "unshare", "-rm", "true"], capture_output=True).returncode:
        pytest.skip("needs user namespaces")
    if database == "postgresql" and postgresql.find_programs() is None:
        pytest.skip("needs PostgreSQL's server")
    findings = term.play(database, students=30, weeks=5, seed=0)
    assert any("0, of 900 saves, 150 hand-ins" in finding.value for finding in findings)
    assert [each for each in findings if not each.met and not each.target.startswith("at most")] == []
