"""A slice of the load command's faults and fuzz, and the limits on rate, against a real server."""

import sys

import pytest

from support.load import client, faults, fuzz, nuisances, rig
from support.server import Server, wait_until
from torchyard.wire import VERSION, frames, messages
from torchyard.wire.connection import ConnectionLost

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="watches engines through /proc")


@pytest.fixture(scope="module")
def subject():
    with Server(**fuzz.LIMITS, TORCHYARD_FRAMES_A_SECOND="100") as server:
        yield rig.Subject(server.link, server.process.pid)
        assert "Traceback" not in server.output


def test_cut_connections_and_killed_engines_give_no_wrong_result(subject):
    (native,) = rig.natively("tiny", "cpu", 1, steps=100)
    findings = faults.inject(subject, native.losses, 16, seed=0)
    assert findings[0].value.startswith("12 (")
    assert [finding for finding in findings if not finding.met] == []


def test_nonsense_never_harms_the_server(subject):
    tally = fuzz.piece(subject, 3000, seed=0)
    assert fuzz.answered(tally) >= 3000
    assert [finding for finding in fuzz.findings(tally) if not finding.met] == []


def test_a_quick_client_is_slowed_and_told_why(subject, capsys):
    with subject.site.run() as run:
        for _ in range(400):
            for _ in range(8):
                run.connection.send(run.message([messages.BARRIER]))
            assert all(run.receive() for _ in range(8))
            if "100 frames a second (TORCHYARD_FRAMES_A_SECOND)" in capsys.readouterr().err:
                return
    pytest.fail("3,200 frames passed with no notice")


def test_a_flood_ends_its_run_and_says_why(subject):
    message = frames.with_length(messages.pack([VERSION, 0, [[messages.BARRIER]]]))
    with subject.site.seat() as (url, ticket):
        with nuisances.deaf_socket(url, ticket) as deaf, pytest.raises(ConnectionError):
            for _ in range(2000):
                deaf.push(lambda: b"".join(deaf.framed(message) for _ in range(500)))
        link = client.links.HttpLink(client.transports.Poster(url), ticket)
        wait_until(lambda: len(subject.engines) == rig.SPARE_ENGINES)
        with pytest.raises(ConnectionLost, match="limit of 1000 frames at once"):
            link.receive()
