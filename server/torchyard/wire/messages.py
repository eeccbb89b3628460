"""The messages of a run. docs/contribute/protocol.md describes them in full.

The client sends `[VERSION, position, commands]`, where `position` numbers the first command and the
others count on from it. The engine answers each message with one REPLY, and may send CALLBACKs first.
"""

import functools
from typing import Any, NamedTuple

import msgpack

# Commands. The first three share one form: [kind, signature, handle ids, numbers, first new id, freed ids].
CALL = 0  # run a signature whose answer is known
ASK = 1  # run a signature and describe what happened
RETURN = 2  # like ASK, but the result goes to the engine's innermost CALLBACK
DEFINE = 3  # [DEFINE, signature, Definition, Answer or None, whether to verify all of it at first use]
FREE = 4  # [FREE, ids]
FORGET = 5  # [FORGET]: drop every signature and recording
READ = 6  # [READ, id, byte limit for sending the whole storage, first element, element count]
RECORD = 7  # [RECORD, recording, calls]
REPLAY = 8  # [REPLAY, recording, outside ids, changed numbers, first new id]
JOB = 9  # [JOB, job]
BARRIER = 10  # [BARRIER]: its result is None
RESUME = 11  # [RESUME, position]: stop skipping calls, if the failure that began that is at or after it
REHEARSE = 12  # [REHEARSE, Definition, forms, aliasing, numbers]: its result is the Answer on zeros, or None
TOKENIZE = 20  # [TOKENIZE, start, piece of a call, its size]: see tokenizing.py
TOKENIZED = 21  # [TOKENIZED, start]: its result is [a piece of that call's answer, its size]

# What the engine sends.
REPLY = 0  # [REPLY, position, [[position, result], ...], failures, warnings, reports, whether more may come]
CALLBACK = 1  # [CALLBACK, callback, Answer, first new id, grad mode]
PROGRESS = 2  # [PROGRESS, fields]: see jobs.py

MAX_SIGNATURES = 20_000
MAX_RECORDINGS = 256
MAX_HANDLES = 2_000_000
MAX_DEPTH = 40
"""How deeply the lists in one argument may nest."""
MAX_REHEARSED_BYTES = 8 * 2**20
"""Of a call's arguments, and of its results. A larger one takes longer to repeat than to wait for."""
CHUNK_BYTES = 8 * 2**20
"""A tensor's values travel in pieces of at most this size."""


class Mode(NamedTuple):
    grad: bool = True
    inference: bool = False
    autocast: str | None = None
    autocast_cache: bool = True
    default_dtype: str = "float32"


class Definition(NamedTuple):
    """A call with its tensors and changing numbers left open."""

    operation: str
    args: list[Any]
    kwargs: dict[str, Any]
    handle_count: int
    number_count: int
    mode: Mode
    label: str  # the type of device that the script asked for


class Failure(NamedTuple):
    position: int  # the command that could not run
    origin: int  # the command that raised; an earlier one if this command's input was poisoned
    type: str
    message: str
    note: str = ""  # what the message leaves out, where it must equal PyTorch's
    mispredicted: bool = False  # the error was a `Misprediction`, which a script sees as a RuntimeError


class Misprediction(RuntimeError):
    """A call did not give the answer that the client had gone by."""


class ProtocolError(Exception):
    """A message that no client of this build would send."""


@functools.cache
def _packer() -> Any:
    """Made once, since it brings a large buffer, and late, since a browser's snapshot lacks the extension."""
    return msgpack.Packer(unicode_errors="surrogatepass")


def pack(value: Any) -> bytes:
    packed: bytes = _packer().pack(value)
    return packed


def unpack(message: bytes) -> Any:
    try:
        return msgpack.unpackb(message, unicode_errors="surrogatepass")
    except (ValueError, msgpack.UnpackException) as error:
        raise ProtocolError(f"A message could not be decoded: {error!r}") from error
