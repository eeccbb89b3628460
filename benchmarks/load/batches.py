"""Sends the fuzzer's messages to an engine in batches, and finds the one that crashed it."""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any

import msgpack

from benchmarks.load.client import Client, Handle, Refused, Site, links, transports
from torchyard.wire import VERSION, frames, messages
from torchyard.wire.answers import read_answer
from torchyard.wire.connection import ConnectionLost

_GATHER_SECONDS = 0.01
_BATCH_SECONDS = 20.0
_END_MARK = 2**40
_END_REPLY = [messages.REPLY, _END_MARK]
_LOOKING_ID = 2**41
"""Of the signature and the tensor with which an argument is looked at. No nonsense uses it."""
_MAX_REPORT_CHARS = 600
_TENSORS = [("ones", [3, 3]), ("randn", [2, 3, 4]), ("rand", [3]), ("rand", []), ("ones", [0]), ("arange", 3)]


class _Batching(links.HttpConnection):  # type: ignore[misc, name-defined]
    """Sends nothing until it receives, and lets replies gather, so that a batch costs few frames."""

    def send(self, message: bytes) -> None:
        self._channel.write(frames.with_length(message))

    def _fetch(self, timeout: float | None) -> Any:
        if not self._channel.unsent:
            time.sleep(_GATHER_SECONDS)
        return super()._fetch(timeout)


@contextmanager
def fresh_run(site: Site) -> Iterator[tuple[Client, list[Handle]]]:
    """A run and a few tensors. Each starts alike, so the same messages do the same in another."""
    with site.seat() as (url, ticket), closing(transports.Poster(url)) as post:
        client = Client(_Batching(post, ticket))
        client.call("manual_seed", 0)
        yield client, [client.make(f"torch.{name}", size) for name, size in _TENSORS]


def replies(client: Client, batch: Sequence[bytes]) -> Iterator[Any]:
    """Send a batch, and give each reply. Raises `TimeoutError` or `ConnectionLost`."""
    for message in (*batch, msgpack.packb([VERSION, _END_MARK, [[messages.BARRIER]]])):
        client.connection.send(message)
    deadline = time.monotonic() + _BATCH_SECONDS
    while (reply := messages.unpack(client.receive(_BATCH_SECONDS)))[:2] != _END_REPLY:
        if reply[0] == messages.REPLY:
            yield reply
        elif time.monotonic() > deadline:
            raise TimeoutError


def culprit(site: Site, harmless: Sequence[Sequence[bytes]], suspects: Sequence[bytes]) -> str:
    """Repeat a run that crashed: the batches that were answered, and then one suspect at a time."""
    with suppress(ConnectionLost, TimeoutError), fresh_run(site) as (client, _):
        for batch in harmless:
            list(replies(client, batch))
        for message in suspects:
            description = _described(client, message)
            try:
                list(replies(client, [message]))
            except ConnectionLost:
                return description[:_MAX_REPORT_CHARS]
    return "a run that went otherwise when it was repeated"


def _described(client: Client, message: bytes) -> str:
    """The call that a message makes, with its tensors as they are now; or else all that it says."""
    try:
        _, _, commands = msgpack.unpackb(message)
    except (ValueError, TypeError):
        return repr(message)

    def spelled(value: Any, ids: list[int]) -> str:
        match value:
            case {"handle": int(index)} if 0 <= index < len(ids):
                return _form(client, ids[index])
            case list():
                return f"[{', '.join(spelled(item, ids) for item in value)}]"
        return f"{value!r:.40}"

    match commands:
        case [[messages.DEFINE, _, [name, list(args), dict(kwargs), *_], *_], [_, _, list(ids), *_], *rest]:
            parts = [spelled(value, ids) for value in args]
            parts += [f"{key}={spelled(value, ids)}" for key, value in kwargs.items()]
            return f"{name}({', '.join(parts)})" + (f", or the commands {rest} after it" if rest else "")
    return repr(commands)


def _form(client: Client, tensor: int) -> str:
    define, ask = client.commands("Tensor.detach", Handle(tensor))
    define[1] = ask[1] = ask[4] = _LOOKING_ID
    try:
        form = read_answer(client.request(define, ask)).outputs[0].form
    except Refused:
        return f"handle {tensor!r}"
    client.free(Handle(_LOOKING_ID))
    return f"{form.dtype}{list(form.shape)}"
