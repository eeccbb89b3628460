import socket

import httpx
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from support.jobs import RANDOM_NUMBER
from support.links import Run, finish_job
from torchyard.wire import frames

ID = "0" * 32
CLOSED_ROUTES = [
    ("POST", "/api/v1/runs"),
    ("DELETE", f"/api/v1/runs/{ID}"),
    ("POST", "/api/v1/submit"),
    ("GET", f"/api/v1/jobs/{ID}"),
    ("DELETE", f"/api/v1/jobs/{ID}"),
    ("GET", "/api/v1/jobs"),
    ("GET", f"/api/v1/jobs/{ID}/events"),
    ("GET", f"/api/v1/jobs/{ID}/weights"),
    ("GET", "/api/v1/shares"),
    ("POST", "/api/v1/shares"),
    ("PUT", f"/api/v1/shares/{ID}/pin"),
    ("GET", "/api/v1/a-route-of-the-future"),
]


def anonymous(server, method, path, **headers):
    return httpx.request(method, server.url + path, headers=headers, trust_env=False)


def open_socket(server, run, *, host, origin):
    stream = socket.create_connection(("127.0.0.1", server.port))
    offered = [frames.SUBPROTOCOL, frames.TICKET_PREFIX + run.ticket]
    return connect(f"ws://{host}{run.path}/socket", sock=stream, origin=origin, subprotocols=offered)


@pytest.mark.parametrize(("method", "path"), CLOSED_ROUTES)
def test_a_route_needs_the_token_in_its_header(server, method, path):
    for headers in (
        {},
        {"Authorization": "Bearer"},
        {"Authorization": f"Bearer {server.token}x"},
        {"Authorization": "Bearer é".encode()},
        {"Authorization": f"Basic {server.token}"},
        {"Cookie": f"token={server.token}"},
    ):
        answer = anonymous(server, method, f"{path}?token={server.token}", **headers)
        assert answer.status_code == 401
        assert answer.headers["content-type"] == "application/problem+json"
        assert "torchyard serve" in answer.json()["detail"]
    assert server.http.request(method, path).status_code != 401


@pytest.mark.parametrize(
    "path",
    ["/", "/api/v1/health", "/api/v1/examples", "/api/v1/docs", "/api/v1/openapi.json", f"/sandbox/{ID}"],
)
def test_public_routes_need_no_token_and_never_show_it(server, path):
    answer = anonymous(server, "GET", path)
    assert answer.status_code == 200
    assert server.token not in answer.text + str(answer.headers)


@pytest.mark.parametrize(
    "host", ["rebound.example", "localhost.example", "127.0.0.1.example", "localhost; script-src *", "[::1"]
)
def test_an_unknown_host_is_refused_even_with_the_token(server, host):
    answer = server.http.get("/api/v1/health", headers={"Host": host})
    assert answer.status_code == 403
    assert "TORCHYARD_ALLOWED_HOSTS" in answer.json()["detail"]


@pytest.mark.parametrize("host", ["localhost:9000", "LOCALHOST", "127.0.0.1:1", "[::1]:8765"])
def test_loopback_names_are_known_on_any_port_so_that_tunnels_work(server, host):
    assert server.http.get("/api/v1/health", headers={"Host": host}).status_code == 200


def test_only_the_servers_own_origin_may_call_it(server):
    def status(origin):
        return server.http.delete(f"/api/v1/runs/{ID}", headers={"Origin": origin}).status_code

    assert status(server.url) == 204
    for origin in ("null", "http://other.example", f"{server.url}.example", "http://127.0.0.1:1", ""):
        assert status(origin) == 403


def test_the_sandboxs_origin_reaches_the_runtime_and_nothing_else(server):
    def answer(path, origin="null"):
        return anonymous(server, "GET", path, Origin=origin)

    runtime = f"/runtime/{server.health['build']}/sandbox.js"
    assert answer(runtime).status_code == 200
    assert answer(runtime).headers["access-control-allow-origin"] == "null"
    assert answer(runtime, "http://other.example").status_code == 403
    for path in ("/", "/api/v1/health", "/api/v1/examples", f"/sandbox/{ID}"):
        assert answer(path).status_code == 403
        assert "access-control-allow-origin" not in answer(path).headers


def test_a_websocket_passes_the_same_checks_even_with_its_ticket(server):
    own = f"127.0.0.1:{server.port}"
    with Run(server) as run:
        for host, origin in (("rebound.example", "null"), (own, "http://other.example")):
            with (
                pytest.raises(InvalidStatus, match="403"),
                open_socket(server, run, host=host, origin=origin),
            ):
                pass
        with open_socket(server, run, host=own, origin="null") as opened:
            assert opened.subprotocol == frames.SUBPROTOCOL


def test_secrets_stay_out_of_the_log(server):
    with Run(server) as run:
        finish_job(run.join("socket"), RANDOM_NUMBER)
    anonymous(server, "GET", f"/api/v1/jobs/{ID}?token={server.token}")
    assert run.ticket not in server.output
    assert server.token not in server.output.replace(server.link, "")
