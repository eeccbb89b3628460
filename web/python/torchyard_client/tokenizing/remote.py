"""Sends a call to the engine's `tokenizers`, and remembers the answers to questions until something changes."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

from torchyard.wire import messages, tokenizing
from torchyard_client.interpreter.origins import script_line
from torchyard_client.transport.session import session
from torchyard_client.transport.turns import in_turn

NO_CALLBACKS = (
    "In the browser a tokenizer runs on the server, where it cannot call your Python. Build it from the "
    "library's own parts, or use `torchyard run`."
)

_QUESTIONS = frozenset({
    "__len__", "get_added_tokens_decoder", "get_vocab", "get_vocab_size", "id_to_token", "num_special_tokens_to_add",
    "token_to_id",
})  # fmt: skip
_CHANGING_NOTHING = _QUESTIONS | {
    "__getitem__", "__getnewargs__", "__getstate__", "__repr__", "__str__", "decode", "decode_batch", "encode",
    "encode_batch", "encode_batch_fast", "normalize_str", "post_process", "pre_tokenize_str", "process", "step",
    "to_str", "tokenize",
}  # fmt: skip
_SETTINGS = frozenset({"enable_padding", "enable_truncation", "no_padding", "no_truncation"})
"""These change what a property gives, but no answer about the vocabulary."""
_MAX_REMEMBERED = 4096

classes: dict[str, Any] = {}
"""By the engine's name for each."""

# Objects share their parts, so a change to any of them outdates what is known of all.
_properties: dict[bytes, bytes] = {}
_answers: dict[bytes, bytes] = {}
lookups: dict[tuple[int, str], dict[Any, Any]] = {}
"""By a tokenizer's id and a method's name, the answers that `vocabulary` has."""


class _Handle:
    def __init__(self, number: int) -> None:
        self.id = number

    def __del__(self, _session: Any = session) -> None:
        _session.freed.append(self.id)


class Remote:
    """An object that is on the engine."""

    _name: ClassVar[str]
    _handle: _Handle

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        made = object.__new__(cls)
        made._handle = call(tokenizing.NEW, cls._name, "", args, kwargs)._handle
        return made

    def __copy__(self) -> Self:
        copied: Self = call(tokenizing.COPY, self)
        return copied

    def __deepcopy__(self, memo: Any) -> Self:
        return self.__copy__()

    def __getstate__(self) -> Any:
        raise TypeError(f"cannot pickle 'tokenizers.{self._name}' object")


class Copied:
    """An object that is here. It travels as its state, and takes on any change that a call makes to it."""

    _name: ClassVar[str]
    _state: Any


def _plain(value: Any) -> Any:
    """The built-in value that the library would take this one for."""
    if type(value) is int:
        raise OverflowError("int too big to convert")
    if isinstance(value, str):
        return str.__str__(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    for kind in (int, float, bytes, dict):
        if isinstance(value, kind):
            return kind(value)  # type: ignore[arg-type]
    if isinstance(value, Sequence):
        return list(value)
    if callable(value):
        raise NotImplementedError(NO_CALLBACKS)
    raise TypeError(f"A tokenizer takes no '{type(value).__name__}' object")


@in_turn
def call(
    action: int, target: Any, name: str = "", args: Sequence[Any] = (), kwargs: Mapping[str, Any] = {}
) -> Any:
    if session.recorder is not None:
        session.recorder.refuse("uses a tokenizer; tokenize outside the step")
    copied: list[Copied] = []
    made: list[Remote] = []

    def describe(value: Any) -> tuple[str, Any]:
        if isinstance(value, Remote):
            return tokenizing.REMOTE, value._handle.id
        if isinstance(value, Copied):
            copied.append(value)
            return value._name, value._state
        return "", _plain(value)

    def build(kind: str, content: Any) -> Any:
        value = object.__new__(classes[content[0] if kind == tokenizing.REMOTE else kind])
        if kind == tokenizing.REMOTE:
            value._handle = _Handle(content[1])
            made.append(value)
        else:
            value._state = content
        return value

    question = tokenizing.pack([action, target, name, list(args), dict(kwargs)], describe)
    is_question = action == tokenizing.METHOD and name in _QUESTIONS
    memory = _properties if action == tokenizing.GET else _answers if is_question else {}
    if action in (tokenizing.METHOD, tokenizing.SET) and name not in _CHANGING_NOTHING:
        _forget(name)
    answer = memory.get(question) or _exchange(question)
    result, changes = tokenizing.unpack(answer, build)
    for place, state in changes:
        copied[place]._state = state
    if not made:
        if len(memory) >= _MAX_REMEMBERED:
            memory.clear()
        memory[question] = answer
    return result


def _forget(changed: str) -> None:
    _properties.clear()
    if changed not in _SETTINGS:
        _answers.clear()
        lookups.clear()


def _exchange(question: bytes) -> bytes:
    *earlier, last = range(0, len(question), messages.CHUNK_BYTES)
    for start in earlier:
        _ask(messages.TOKENIZE, start, question[start : start + messages.CHUNK_BYTES], len(question))
    piece, size = _ask(messages.TOKENIZE, last, question[last:], len(question))
    rest = [_ask(messages.TOKENIZED, start)[0] for start in range(len(piece), size, messages.CHUNK_BYTES)]
    return b"".join([piece, *rest])


def _ask(*command: Any) -> Any:
    request = session.request(command, script_line())
    session.wait_for(request)
    session.raise_failures(request)
    return request.result
