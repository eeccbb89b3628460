"""A real server's downloads, by REST and under `torchyard run`."""

import hashlib
import json
import os

import pytest

from support import downloading
from support.downloading import Script, run
from support.origin import Origin
from support.people import Stranger, make_link, problem
from support.server import Server

NAMES = "https://raw.githubusercontent.com/a/b/main/names.txt"


@pytest.fixture(scope="module")
def origin():
    with Origin({"/course.test/data": b"1,2"}) as origin:
        downloading.add_sites(origin)
        yield origin


@pytest.fixture(scope="module")
def school(origin, tmp_path_factory):
    folder = str(tmp_path_factory.mktemp("school"))
    with Server("--public", "--allow-unconfined", TORCHYARD_DATA_DIR=folder, **origin.variables) as server:
        yield server


def test_a_run_needs_its_persons_word_and_a_new_host_the_owners(school, origin):
    ada = Stranger(school).join(make_link(school), "Ada")
    script, owner = Script(school, ada), Stranger(school, Authorization=f"Bearer {school.token}")
    host, before = "raw.githubusercontent.com", len(origin.seen)
    assert script.ask(f"{NAMES}?1") == {"state": "asking", "host": host}
    question = ada("GET", f"{script.path}/download-permit").json()
    assert question == {"host": host, "url": f"{NAMES}?1", "listed": True}
    for other in (owner, Stranger(school), Stranger(school, Authorization=f"Bearer {script.ticket}")):
        assert problem(script.permit(host, by=other)) == (404, "no-such-run")
    script.permit(host, allowed=False)
    assert script.ask(f"{NAMES}?1")["kind"] == "not-permitted"
    assert len(origin.seen) == before
    script.permit(host)
    found = script.ask(f"{NAMES}?1")
    assert (found["size"], found["sha256"]) == (7, hashlib.sha256(b"ada\nbo\n").hexdigest())
    assert script.post(f"files/{found['sha256']}?start=4&count=100").content == b"bo\n"
    assert script.post(f"files/{'0' * 64}?start=0&count=1").status_code == 404
    assert script.post("ask", json.dumps({"url": NAMES, "method": "POST"})).status_code == 422

    url = "https://course.test/data"
    script.permit("course.test")
    assert "Ask the server's owner" in script.ask(url)["detail"]
    assert [(each["name"], each["url"]) for each in owner("GET", "downloads/requests").json()] == [
        ("Ada", url)
    ]
    assert (
        ada("PUT", "downloads/hosts/course.test").status_code
        == ada("GET", "downloads/requests").status_code
        == 403
    )
    assert owner("PUT", "downloads/hosts/127.0.0.1").status_code == 422
    assert owner("PUT", "downloads/hosts/course.test").status_code == 204
    assert owner("GET", "downloads/requests").json() == []
    assert [each["host"] for each in ada("GET", "downloads").json()["hosts"]] == ["course.test"]
    assert script.ask(url)["size"] == 3

    visitor = Script(school, Stranger(school))
    visitor.permit("course.test")
    assert (visitor.ask(url)["size"], visitor.ask(f"{url}?2")["kind"]) == (3, "not-cached")
    owner("DELETE", "downloads/hosts/course.test")
    assert (script.ask(url)["kind"], visitor.ask(url)["kind"]) == ("not-listed", "not-cached")
    assert origin.statuses("course.test/data") == [200]
    script.ticket = visitor.ticket
    assert problem(script.post("sites")) == (404, "no-such-run")


OWN_NETWORK = """
for send in (
    lambda: requests.post(f"http://{RAW}/names.txt", data="a"),
    lambda: httpx.get(f"http://{RAW}/names.txt", headers={"Authorization": "Bearer mine"}),
    lambda: requests.get(f"http://{RAW}/names.txt?signature=mine"),
    lambda: requests.get("http://course.test/data"),
    lambda: requests.get("http://github.com/forbidden"),
):
    send()
"""


@pytest.mark.parametrize("where", ["server", pytest.param("own engine", marks=pytest.mark.long)])
def test_a_terminal_uses_the_cache_for_public_files_and_its_own_network_for_the_rest(
    school, origin, tmp_path, where
):
    origin.pages["/github.com/forbidden"] = 403, {}, b""
    origin.seen.clear()
    with Origin() as own_network:  # as the script's proxy, so that nothing can leave this machine
        variables = origin.variables | dict.fromkeys(["http_proxy", "https_proxy"], own_network.url)
        flags = ["--server", school.link] if where == "server" else []
        assert run(tmp_path, downloading.SCRIPT + OWN_NETWORK, *flags, **variables) == downloading.PRINTED
    assert (
        origin.statuses("big.bin").count(200) == 2
    )  # a GET and a HEAD, and the second GET was not sent again
    assert not [each for each in origin.seen if "mine" in str(each) or "course.test" in each.path]
    sent = [each for each in own_network.seen if each.method != "CONNECT"]
    assert [each.method for each in sent] == ["POST", "GET", "GET", "GET", "GET"]
    assert sent[1].headers["authorization"] == "Bearer mine"


@pytest.mark.long
def test_a_real_models_files_come_through_the_server(tmp_path):
    source = """
import json, huggingface_hub as hub
name = "sentence-transformers/all-MiniLM-L6-v2"
print(json.load(open(hub.hf_hub_download(name, "config.json")))["hidden_size"])
print(len(open(hub.hf_hub_download(name, "vocab.txt")).readlines()))
"""
    endpoint = os.environ.get("HF_ENDPOINT", "https://huggingface.co")
    with Server(
        TORCHYARD_DATA_DIR=str(tmp_path / "data"), TORCHYARD_FETCH="1", HF_ENDPOINT=endpoint
    ) as server:
        lines = run(tmp_path, source, "--server", server.link, HF_ENDPOINT="https://huggingface.co")
        assert lines == ["384", "30522"]
        assert server.http.get("/api/v1/downloads").json()["cache_bytes"] > 200_000
