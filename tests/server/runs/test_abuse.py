"""A slice of the load command's faults and fuzz, and the limits on rate, against a real server."""

import random
import re
import sys
from collections import Counter

import pytest

from support.load import client, faults, fuzz, nuisances, rig
from support.server import ROOT, Server, wait_until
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


CRASHING_OUTER = """
import os, signal, sys
if "torchyard.engine.process.parent" in sys.orig_argv:
    import torch
    torch.outer = lambda *args: os.kill(os.getpid(), signal.SIGFPE) if args[1:] == (7,) else None
"""


@pytest.mark.long
def test_the_fuzzer_names_the_call_that_crashed_an_engine(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(CRASHING_OUTER)
    tally = Counter()
    with Server(**fuzz.LIMITS, PYTHONPATH=f"{ROOT / 'server'}:{tmp_path}", TORCHYARD_CONFINE="0") as server:
        fuzz.send_messages(client.Site(server.link), random.Random(0), ["torch.outer"], 10_000, tally)
    (crash,) = (finding.value for finding in fuzz.findings(tally) if finding.what.startswith("crashes"))
    assert re.match(r"SIGFPE in `torch\.outer\(\w+\[[\d, ]*\], 7\)", crash)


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
        link = client.links.HttpConnection(client.transports.Poster(url), ticket)
        wait_until(lambda: len(subject.engines) == rig.SPARE_ENGINES)
        with pytest.raises(ConnectionLost, match="limit of 1000 frames at once"):
            link.receive()
