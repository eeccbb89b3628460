"""A script's `timeout=`, from each library down to a site on loopback that stops half way."""

import urllib.request

import httpx
import pytest
import requests
import urllib3

from support.origin import Origin
from torchyard.accounts.people import Person
from torchyard.fetching.fetcher import Fetcher
from torchyard.fetching.reader import Reader

URL = "https://github.com/data"


@pytest.fixture
def origin(_own_interpreter_state, monkeypatch, tmp_path):
    from torchyard_client.downloads import client, responses, transports

    with Origin({"/github.com/data": b"1,2,3"}) as origin:
        for name, value in origin.variables.items():
            monkeypatch.setenv(name, value)
        reader = Reader(Fetcher(tmp_path, resolver=pytest.fail), Person("owner"))
        monkeypatch.setattr(client.downloads, "_source", reader)
        for kind, name in (
            (urllib.request.AbstractHTTPHandler, "do_open"),
            (urllib3.HTTPConnectionPool, "urlopen"),
            (httpx.AsyncHTTPTransport, "handle_async_request"),
            (httpx.HTTPTransport, "handle_request"),
        ):
            monkeypatch.setattr(kind, name, getattr(kind, name))  # to be put back
        hooks = transports.adjustments(lambda asked: responses.respond(asked) if asked.url == URL else None)
        for module in (urllib.request, urllib3, httpx):
            hooks[module.__name__](module)
        yield origin
        reader.close()


def test_a_silent_site_raises_each_librarys_own_timeout_and_the_server_goes_on(origin):
    origin.gate.clear()
    for get, error in (
        (urllib.request.urlopen, TimeoutError),
        (requests.get, requests.ReadTimeout),
        (httpx.get, httpx.ReadTimeout),
    ):
        with pytest.raises(error, match=r"github\.com timed out after 0\.1 s"):
            get(URL, timeout=0.1)
    origin.gate.set()
    with urllib.request.urlopen(URL) as reply:
        assert reply.read() == requests.get(URL).content == b"1,2,3"
    assert origin.statuses() == [200]
