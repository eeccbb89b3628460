"""The library's small objects. They are read far too often to leave on the engine."""

import json
import operator
import warnings
from typing import Any, TypeVar

import msgpack

from torchyard.wire import tokenizing
from torchyard_client.tokenizing.remote import Copied

Span = tuple[int, int]
Item = TypeVar("Item")

_OPTIONS = ("single_word", "lstrip", "rstrip", "normalized", "special")


def _option(name: str) -> property:
    return property(lambda token: token.__getstate__()[name])


class AddedToken(Copied):
    """Its state has only the options that were given, since `normalized` otherwise follows `special`."""

    def __init__(self, content: str | None = None, **options: bool) -> None:
        for name, value in {"content": "" if content is None else content, **options}.items():
            if name in ("content", *_OPTIONS):
                self._set(name, value)
            else:
                print(f"Ignored unknown kwarg option {name}")

    def _set(self, name: str, value: Any) -> None:
        kind = str if name == "content" else bool
        if not isinstance(value, kind):
            raise TypeError(f"'{type(value).__name__}' object is not an instance of '{kind.__name__}'")
        self._state = {**getattr(self, "_state", {}), name: value}

    content = _option("content").setter(lambda token, value: token._set("content", value))
    special = _option("special").setter(lambda token, value: token._set("special", value))
    single_word, lstrip, rstrip, normalized = map(_option, _OPTIONS[:4])

    def __getstate__(self) -> dict[str, Any]:
        usual = dict.fromkeys(_OPTIONS, False) | {"normalized": not self._state.get("special")}
        return {"content": "", **usual, **self._state}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._state = dict(state)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, AddedToken) and self.__getstate__() == other.__getstate__()

    def __hash__(self) -> int:
        return hash(self._state["content"])

    def __lt__(self, other: object) -> bool:
        return False if isinstance(other, AddedToken) else NotImplemented

    __le__ = __gt__ = __ge__ = __lt__

    def __str__(self) -> str:
        return str(self._state["content"])

    def __repr__(self) -> str:
        names = ("rstrip", "lstrip", "single_word", "normalized", "special")
        return f'AddedToken("{self}", {", ".join(f"{name}={getattr(self, name)}" for name in names)})'


class Token(Copied):
    def __init__(self, id: int, value: str, offsets: Span) -> None:
        self._state = (id, value, offsets)

    id = property(lambda token: token._state[0])
    value = property(lambda token: token._state[1])
    offsets = property(lambda token: token._state[2])

    def as_tuple(self) -> tuple[Any, ...]:
        return tuple(self._state)


def _field(name: str) -> property:
    return property(lambda encoding: msgpack.unpackb(encoding._state[name]))


class Encoding(Copied):
    """What changes one, such as `pad` and `truncate`, is done by the engine."""

    def __init__(self) -> None:
        lists = ("ids", "type_ids", "tokens", "words", "offsets", "special_tokens_mask", "attention_mask")
        empty = dict.fromkeys((*lists, "overflowing"), ())
        self._state = tokenizing.pack_encoding({**empty, "sequence_ranges": {}})

    ids, type_ids, tokens, word_ids = map(_field, ("ids", "type_ids", "tokens", "words"))
    attention_mask, special_tokens_mask = map(_field, ("attention_mask", "special_tokens_mask"))

    @property
    def offsets(self) -> list[Span]:
        return list(msgpack.unpackb(self._state["offsets"], use_list=False))

    @property
    def words(self) -> Any:
        advice = "Deprecated in 0.9.4: Encoding.words is deprecated, please use Encoding.word_ids instead."
        warnings.warn(advice, DeprecationWarning, stacklevel=2)
        return self.word_ids

    @property
    def overflowing(self) -> list["Encoding"]:
        parts = [object.__new__(Encoding) for _ in self._state["overflowing"]]
        for part, state in zip(parts, self._state["overflowing"], strict=True):
            part._state = state
        return parts

    def _sequences(self) -> dict[int, range]:
        ranges = msgpack.unpackb(self._state["sequence_ranges"])
        return {int(number): range(span["start"], span["end"]) for number, span in ranges.items()}

    def _sequence(self, number: int) -> range:
        """The places of a sequence's tokens."""
        places, count = self._sequences().get(_index(number)), len(self)
        return range(count) if places is None else range(places.start, min(places.stop, count))

    @property
    def n_sequences(self) -> int:
        return len(self._sequences()) or 1

    @property
    def sequence_ids(self) -> list[int | None]:
        numbers: list[int | None] = [None] * len(self)
        for number in range(self.n_sequences):
            places = self._sequence(number)
            numbers[places.start : places.stop] = [number] * len(places)
        return numbers

    def token_to_sequence(self, token_index: int) -> int | None:
        if _index(token_index) > len(self):
            return None
        sequences = self._sequences()
        return next((n for n, places in sequences.items() if token_index in places), None if sequences else 0)

    def token_to_chars(self, token_index: int) -> Span | None:
        return self._of_token(self.offsets, token_index)

    def token_to_word(self, token_index: int) -> int | None:
        return self._of_token(self.word_ids, token_index)

    def _of_token(self, values: list[Item], index: int) -> Item | None:
        return values[index] if self.token_to_sequence(index) is not None and index < len(values) else None

    def word_to_tokens(self, word_index: int, sequence_index: int = 0) -> Span | None:
        words, wanted, found = self.word_ids, _index(word_index), []
        for at in self._sequence(sequence_index):
            if words[at] is not None and words[at] > wanted:
                break
            if words[at] == wanted:
                found.append(at)
        return (found[0], found[-1] + 1) if found else None

    def word_to_chars(self, word_index: int, sequence_index: int = 0) -> Span | None:
        tokens, offsets = self.word_to_tokens(word_index, sequence_index), self.offsets
        return tokens and (offsets[tokens[0]][0], offsets[tokens[1] - 1][1])

    def char_to_token(self, char_pos: int, sequence_index: int = 0) -> int | None:
        offsets, char = self.offsets, _index(char_pos)
        return next(
            (at for at in self._sequence(sequence_index) if offsets[at][0] <= char < offsets[at][1]), None
        )

    def char_to_word(self, char_pos: int, sequence_index: int = 0) -> int | None:
        token = self.char_to_token(char_pos, sequence_index)
        return None if token is None else self.token_to_word(token)

    def __len__(self) -> int:
        return len(self.ids)

    def __getstate__(self) -> bytes:
        state = tokenizing.unpack_encoding(self._state)
        return json.dumps(state, ensure_ascii=False, separators=(",", ":")).encode()

    def __setstate__(self, state: bytes) -> None:
        self._state = tokenizing.pack_encoding(json.loads(state))

    def __repr__(self) -> str:
        names = "ids, type_ids, tokens, offsets, attention_mask, special_tokens_mask, overflowing"
        return f"Encoding(num_tokens={len(self)}, attributes=[{names}])"


def _index(value: Any) -> int:
    if (number := operator.index(value)) < 0:
        raise OverflowError("can't convert negative int to unsigned")
    return number
