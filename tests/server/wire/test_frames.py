import random

import pytest

from torchyard.wire import MAX_MESSAGE_BYTES, frames
from torchyard.wire.connection import ConnectionLost
from torchyard.wire.frames import DATA, HEADER, WINDOW_BYTES, Channel, FrameError, MessageReader


def test_messages_survive_being_cut_anywhere():
    messages = [b"", b"a", b"longer" * 50, b""]
    reader, taken = MessageReader(), []
    for byte in b"".join(map(frames.with_length, messages)):
        reader.feed(bytes([byte]))
        taken += iter(reader.take, None)
    assert taken == messages


def test_an_oversized_message_is_refused_from_its_length_alone():
    reader = MessageReader()
    reader.feed(frames.LENGTH.pack(MAX_MESSAGE_BYTES + 1))
    with pytest.raises(FrameError, match="over the limit"):
        reader.take()


@pytest.mark.parametrize("seed", range(20))
def test_lost_and_repeated_frames_deliver_every_byte_once(seed, monkeypatch):
    monkeypatch.setattr(frames, "MAX_PAYLOAD_BYTES", 16)
    monkeypatch.setattr(frames, "WINDOW_BYTES", 64)
    chance = random.Random(seed)
    ends = [Channel(), Channel()]
    written, arrived, history = [b"", b""], [b"", b""], [[], []]
    for turn in range(2000):
        side = chance.randrange(2)
        if turn < 300:
            data = chance.randbytes(chance.randrange(12))
            ends[side].write(data)
            written[side] += data
        history[side].append(frame := ends[side].next_frame())
        if chance.random() < 0.2:
            ends[side].rewind()
        else:
            arrived[side] += ends[1 - side].accept(frame)
            continue
        history[side].pop()
        if history[side]:
            assert not ends[1 - side].accept(chance.choice(history[side]))
    assert arrived == written
    assert [end.buffered for end in ends] == [0, 0]


def test_a_sender_stops_at_the_window_until_the_receiver_consumes():
    sender, receiver = Channel(), Channel()
    sender.write(bytes(WINDOW_BYTES + 5))
    while sender.frame_due():
        receiver.accept(sender.next_frame())
    assert sender.unsent == 5

    assert not receiver.frame_due(backlog=WINDOW_BYTES)
    assert receiver.frame_due(backlog=0)
    sender.accept(receiver.next_frame(backlog=0))
    assert len(receiver.accept(sender.next_frame())) == 5


def test_a_sender_that_ignores_the_window_is_refused():
    receiver, payload = Channel(), bytes(frames.MAX_PAYLOAD_BYTES)
    for offset in range(0, WINDOW_BYTES, len(payload)):
        receiver.accept(HEADER.pack(DATA, offset, 0) + payload)
    with pytest.raises(FrameError, match="ahead of the last acknowledgement"):
        receiver.accept(HEADER.pack(DATA, WINDOW_BYTES, 0) + b"x")


@pytest.mark.parametrize(
    ("frame", "complaint"),
    [
        pytest.param(b"short", "not 5", id="short"),
        pytest.param(bytes(frames.MAX_FRAME_BYTES + 1), "A frame has", id="long"),
        pytest.param(HEADER.pack(7, 0, 0), "unknown kind 7", id="kind"),
        pytest.param(HEADER.pack(DATA, 1, 0) + b"x", "starts at byte 1", id="gap"),
        pytest.param(HEADER.pack(DATA, 0, 1), "acknowledges 1 bytes of 0", id="acknowledgement"),
    ],
)
def test_a_malformed_frame_is_refused_with_its_fault(frame, complaint):
    with pytest.raises(FrameError, match=complaint):
        Channel().accept(frame)


def test_a_lost_frame_carries_its_reason():
    with pytest.raises(ConnectionLost, match=r"^Gone, café\.$"):
        Channel().accept(frames.lost_frame("Gone, café."))
