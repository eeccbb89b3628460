"""The signature cache: answers that an earlier run learned, and those of a few simple rules.

Neither is trusted. The engine watches such a call the first time it runs, and holds it to the whole answer.
"""

import hashlib
from typing import Any

from torchyard.wire import messages
from torchyard.wire.answers import Answer, Form, Output, read_answer
from torchyard.wire.messages import Definition
from torchyard_client.core.handle import Meta
from torchyard_client.core.modes import modes
from torchyard_client.transport.session import session

FORMAT = 2
MAX_ANSWERS = 2000
MAX_ANSWER_BYTES = 2000

_answers: dict[bytes, bytes] = {}
_unsaved = False


def name_of(key: tuple[Any, ...], definition: Definition) -> bytes:
    """A call's key in a form that means the same in another run."""
    parts = [
        (token.form, str(token.device)) if isinstance(token, Meta) else token
        for token in key
        if isinstance(token, Meta | tuple)
    ]
    return hashlib.blake2b(repr((definition, parts, modes.settings)).encode(), digest_size=16).digest()


def recall(name: bytes, definition: Definition, handles: list[Any]) -> Answer | None:
    if name in _answers:
        return read_answer(messages.unpack(_answers[name]))
    return _by_rule(definition, handles)


def _by_rule(definition: Definition, handles: list[Any]) -> Answer | None:
    """An optimizer's first step makes its state with this call, once for each shape of parameter."""
    plain = definition.kwargs in ({}, {"memory_format": {"memory_format": "preserve_format"}})
    if definition.operation == "torch.zeros_like" and plain and definition.args == [{"handle": 0}]:
        meta = getattr(handles[0], "_meta", None)
        if isinstance(meta, Meta) and meta.plain and meta.contiguous and meta.numel:
            form = Form(*meta.form[:3], inference=modes.inference)
            return Answer({"handle": 1}, [Output(form, offset=0)])
    return None


def remember(name: bytes, answer: Answer) -> None:
    global _unsaved
    packed = messages.pack(answer)
    if len(packed) <= MAX_ANSWER_BYTES:
        _answers[name], _unsaved = packed, True
        if len(_answers) > MAX_ANSWERS:
            del _answers[next(iter(_answers))]


def export() -> bytes | None:
    """What a later run on the same build and backend may `load`, or None if nothing has changed."""
    global _unsaved
    if session.mispredicted:
        _answers.clear()
    changed, _unsaved = _unsaved or session.mispredicted, False
    return messages.pack([FORMAT, list(_answers.items())]) if changed else None


def load(data: bytes) -> None:
    """Take an earlier run's answers. Anything unreadable is ignored, since they only save time."""
    try:
        version, items = messages.unpack(data)
        answers = dict(items[-MAX_ANSWERS:]) if version == FORMAT else {}
    except (messages.ProtocolError, TypeError, ValueError):
        return
    _answers.update(answers)
