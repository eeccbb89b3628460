"""Both transports against engines that echo."""

import random
import socket
import sys
import threading
from types import SimpleNamespace
from unittest import mock

import httpx
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from support.echo import echo_server
from support.links import SERVER_GONE, TRANSPORTS, HttpConnection, Poster, Run, WebSocket
from support.server import wait_until
from torchyard.wire import MAX_MESSAGE_BYTES, frames
from torchyard.wire.connection import ConnectionLost

both_transports = pytest.mark.parametrize("transport", TRANSPORTS)


@pytest.fixture(scope="module")
def echo():
    with echo_server() as server:
        yield server


@pytest.fixture
def run(echo):
    with Run(echo) as started:
        yield started


def exchange(run, frame, *, ticket=None, wait_ms=0, **headers):
    body = frames.EXCHANGE.pack((ticket or run.ticket).encode(), wait_ms) + frame
    return httpx.post(f"{run.url}/exchange", content=body, headers=headers, trust_env=False)


@both_transports
def test_messages_of_any_size_come_back_whole_and_in_order(run, transport):
    chance = random.Random(0)
    sizes = [0, 1, frames.MAX_PAYLOAD_BYTES - 4, frames.MAX_PAYLOAD_BYTES, *range(300), 20 * 2**20, 3]
    messages = [chance.randbytes(size) for size in sizes]
    link = run.join(transport)
    for message in messages:
        link.send(message)
    assert all(link.receive() == message for message in messages)
    assert link.receive(0) is None
    assert link.receive(0.05) is None


@both_transports
def test_the_largest_message_passes_and_a_larger_one_is_refused(run, transport):
    link = run.join(transport)
    with pytest.raises(ConnectionLost, match="over the limit"):
        link.send(bytes(MAX_MESSAGE_BYTES + 1))
    link.send(bytes(MAX_MESSAGE_BYTES))
    assert len(link.receive()) == MAX_MESSAGE_BYTES


@both_transports
def test_a_client_waits_while_its_engine_is_a_window_behind(echo, run, transport):
    engine, link, sent = echo.pool.latest, run.join(transport), []
    engine.reading.clear()

    def flood():
        for index in range(40):
            link.send(bytes([index]) * 2**20)
            sent.append(index)

    fetch = link._fetch = mock.Mock(wraps=link._fetch)
    flooding = threading.Thread(target=flood)
    flooding.start()
    wait_until(lambda: len(sent) >= 7 and engine.server_end.backlog >= frames.WINDOW_BYTES * 3 // 4)
    wait_until(lambda: fetch.call_args == mock.call(None))  # with no timeout
    assert len(sent) <= 12
    assert engine.server_end.backlog <= link._channel.buffered  # so no acknowledgement will free it
    engine.reading.set()
    flooding.join(60)
    assert [link.receive()[0] for _ in range(40)] == list(range(40))


def test_an_engine_is_paused_while_its_client_acknowledges_nothing(echo, run):
    engine, payload = echo.pool.latest, bytes(2**20)
    offset = consumed = 0
    while offset < 40 * 2**20 and offset + len(payload) <= consumed + frames.WINDOW_BYTES:
        answer = exchange(run, frames.HEADER.pack(frames.DATA, offset, 0) + payload)
        kind, _, consumed = frames.HEADER.unpack_from(answer.content)
        assert kind == frames.DATA
        offset += len(payload)
    assert offset <= 2 * frames.WINDOW_BYTES + 2 * 2**20
    wait_until(lambda: not engine.server_end._transport.is_reading())
    assert engine.echoed <= frames.WINDOW_BYTES + 2**20


def test_an_http_read_is_one_request(run):
    requests = []
    run.carrier = poster = Poster(run.url)
    link = HttpConnection(lambda body: requests.append(body) or poster(body), run.ticket)
    for number in range(20):
        link.send(b"%d" % number)
        assert link.receive() == b"%d" % number
    assert len(requests) == 20


def test_a_repeated_exchange_does_nothing_twice(echo, run):
    frame = frames.HEADER.pack(frames.DATA, 0, 0) + frames.with_length(b"once")
    first, second = (exchange(run, frame, wait_ms=10_000).content for _ in range(2))
    assert first == second == frames.HEADER.pack(frames.DATA, 0, 8) + frames.with_length(b"once")
    assert echo.pool.latest.drained() == 8


def test_an_http_link_rides_out_lost_requests_and_lost_answers(run):
    chance, failed_last_time = random.Random(1), False
    run.carrier = poster = Poster(run.url)

    def unreliable(body):
        nonlocal failed_last_time
        fate = "delivered" if failed_last_time else chance.choice(["delivered", "no request", "no answer"])
        failed_last_time = fate != "delivered"
        answer = None if fate == "no request" else poster(body)
        if failed_last_time:
            raise ConnectionError(fate)
        return answer

    link = HttpConnection(unreliable, run.ticket)
    for size in [*range(50), 11 * 2**20, 5]:
        message = chance.randbytes(size)
        link.send(message)
        assert link.receive() == message
    assert link.receive(0.05) is None


def test_an_http_link_goes_on_after_an_interrupted_request(run):
    interrupts = [KeyboardInterrupt()]
    run.carrier = poster = Poster(run.url)

    def interrupted_once(body):
        if interrupts:
            raise interrupts.pop()
        return poster(body)

    link = HttpConnection(interrupted_once, run.ticket)
    link.send(b"kept")
    with pytest.raises(KeyboardInterrupt):
        link.receive()
    assert link.receive() == b"kept"


@pytest.fixture
def clock(monkeypatch):
    """Takes the place of the one by which a link retries."""
    fake = SimpleNamespace(paused=0.0, slept=0.0)
    fake.time = lambda: fake.paused + fake.slept
    fake.sleep = lambda seconds: setattr(fake, "paused", fake.paused + seconds)
    monkeypatch.setattr(sys.modules["torchyard_client.transport.retries"], "time", fake)
    return fake


@pytest.mark.parametrize(("failure", "seconds"), [(ConnectionRefusedError, 6), (TimeoutError, 12 * 3600)])
def test_an_http_link_gives_up_in_the_end_and_sooner_if_nothing_listens(clock, failure, seconds):
    def down(body):
        raise failure

    link = HttpConnection(down, "0" * 32)
    for _ in range(2):
        with pytest.raises(ConnectionLost, match=SERVER_GONE):
            link.receive()
    assert seconds < clock.paused <= seconds + 1


def test_an_http_link_outlasts_a_long_sleep_and_a_tunnel_that_comes_back_later(run, clock, capsys):
    poster = Poster(run.url)

    def post(body):
        clock.slept = 24 * 3600
        if clock.paused < 600:
            raise ConnectionRefusedError
        return poster(body)

    link = HttpConnection(post, run.ticket)
    link.send(b"kept")
    assert link.receive() == b"kept"
    assert capsys.readouterr().err.endswith("goes on when it can.\ntorchyard: Reconnected.\n")


@both_transports
def test_an_engines_last_words_arrive_before_the_reason_for_its_end(echo, run, transport):
    engine = echo.pool.latest
    engine.stream.sendall(frames.with_length(b"last words"))
    engine.stream.shutdown(socket.SHUT_RDWR)
    link = run.join(transport)
    assert link.receive() == b"last words"
    with pytest.raises(ConnectionLost, match="The echo ended"):
        link.receive()
    with pytest.raises(ConnectionLost, match="The echo ended"):
        link.send(b"more")


@both_transports
def test_stop_wakes_a_client_that_is_waiting(run, transport):
    link = run.join(transport)
    threading.Timer(0.1, run.stop).start()
    with pytest.raises(ConnectionLost, match="The run was stopped"):
        link.receive()


def test_a_malformed_frame_ends_the_run_and_says_why(run):
    link = run.join("socket")
    run.carrier.send(b"not a frame")
    with pytest.raises(ConnectionLost, match=r"refused a frame.*not 11"):
        link.receive()


def test_a_ticket_opens_its_own_run_only(echo, run):
    empty = frames.HEADER.pack(frames.DATA, 0, 0)
    with Run(echo) as other:
        for ticket in (other.ticket, "token"):
            assert exchange(run, empty, ticket=ticket).status_code == 404
            with pytest.raises(InvalidStatus, match="404"):
                WebSocket(run.url, ticket)
    assert httpx.post(f"{run.url}/exchange", trust_env=False).status_code == 404
    assert echo.http.delete(run.path, headers={"Authorization": f"Bearer {run.ticket}"}).status_code == 401
    assert exchange(run, empty).content == empty


def test_a_run_has_one_socket_and_a_second_does_not_disturb_it(run):
    link = run.join("socket")
    with pytest.raises(InvalidStatus, match="409"):
        WebSocket(run.url, run.ticket)
    assert exchange(run, frames.HEADER.pack(frames.DATA, 0, 0)).status_code == 409
    link.send(b"still here")
    assert link.receive() == b"still here"


def test_a_socket_that_resumes_takes_over_and_gets_what_was_not_acknowledged(echo, run):
    offered = [frames.SUBPROTOCOL, frames.TICKET_PREFIX + run.ticket]
    sent = frames.HEADER.pack(frames.DATA, 0, 0) + frames.with_length(b"once")
    echoed = frames.HEADER.pack(frames.DATA, 0, 8) + frames.with_length(b"once")
    url = f"ws{run.url[4:]}/socket"
    with connect(url, subprotocols=offered, proxy=None) as first:
        first.send(sent)
        assert first.recv(60) == echoed
        with connect(url, subprotocols=[*offered, frames.RESUME_SUBPROTOCOL], proxy=None) as second:
            second.send(sent)
            assert second.recv(60) == echoed
            assert echo.pool.latest.drained() == 8


def test_a_socket_that_resumes_an_unknown_run_is_told_so(run):
    offered = [frames.SUBPROTOCOL, frames.TICKET_PREFIX + "wrong", frames.RESUME_SUBPROTOCOL]
    with connect(f"ws{run.url[4:]}/socket", subprotocols=offered, proxy=None) as socket:
        assert b"does not know this run" in socket.recv(60)


def test_the_sandbox_may_read_an_exchange_and_its_refusal(run):
    empty = frames.HEADER.pack(frames.DATA, 0, 0)
    for ticket, status in ((run.ticket, 200), ("wrong", 404)):
        answer = exchange(run, empty, ticket=ticket, Origin="null")
        assert (answer.status_code, answer.headers["access-control-allow-origin"]) == (status, "null")


def test_the_socket_declines_compression_and_does_not_echo_the_ticket(run):
    offered = [frames.SUBPROTOCOL, frames.TICKET_PREFIX + run.ticket]
    with connect(f"ws{run.url[4:]}/socket", subprotocols=offered, origin="null", proxy=None) as opened:
        assert "permessage-deflate" in opened.request.headers["Sec-WebSocket-Extensions"]
        assert "Sec-WebSocket-Extensions" not in opened.response.headers
        assert opened.subprotocol == frames.SUBPROTOCOL


def test_an_oversized_exchange_is_refused(run):
    assert exchange(run, bytes(frames.MAX_FRAME_BYTES + 1)).status_code == 413
