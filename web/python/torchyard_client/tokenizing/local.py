"""The members that the engine cannot have: those that read or write files, download, or take an iterator.

Each class here lends its members to the library's class of the same name.
"""

import importlib
import json
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from torchyard.wire import tokenizing
from torchyard_client.tokenizing.remote import NO_CALLBACKS, Remote, call, classes
from torchyard_client.tokenizing.vocabulary import looking_up

StrPath = str | os.PathLike[str]

_WHITE_SPACE = "".join(
    char for char in map(chr, range(0x3001)) if char.isspace() and not "\x1c" <= char <= "\x1f"
)
"""Unicode's, which Rust trims. Python would strip four separators too."""


def _lines(path: StrPath) -> Iterator[str]:
    """With their endings. Only a line feed ends one."""
    with open(path, encoding="utf-8", newline="\n") as file:
        yield from file


def _compact(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _awaited(name: str) -> Callable[..., Any]:
    async def method(tokenizer: Any, *args: Any, **kwargs: Any) -> Any:
        return getattr(tokenizer, name)(*args, **kwargs)

    return method


class Tokenizer:
    id_to_token, token_to_id = looking_up("id_to_token"), looking_up("token_to_id")
    async_encode, async_decode_batch = _awaited("encode"), _awaited("decode_batch")
    async_encode_batch, async_encode_batch_fast = _awaited("encode_batch"), _awaited("encode_batch_fast")

    @staticmethod
    def from_file(path: StrPath) -> Any:
        return classes["Tokenizer"].from_buffer(Path(path).read_bytes())

    @staticmethod
    def from_pretrained(identifier: str, revision: str = "main", token: str | None = None) -> Any:
        download = importlib.import_module("huggingface_hub").hf_hub_download
        return Tokenizer.from_file(download(identifier, "tokenizer.json", revision=revision, token=token))

    def save(self: Any, path: StrPath, pretty: bool = True) -> None:
        Path(path).write_bytes(self.to_str(pretty).encode())

    def train(self: Any, files: Iterable[StrPath], trainer: Any = None) -> None:
        if isinstance(files, str):
            raise TypeError("Can't extract `str` to `Vec`")
        self.train_from_iterator((line for path in files for line in _lines(path)), trainer)

    def train_from_iterator(
        self, iterator: Iterable[Any], trainer: Any = None, length: int | None = None
    ) -> None:
        call(tokenizing.METHOD, self, "train_from_iterator", (_texts(iterator), trainer, length))


def _texts(batches: Iterable[Any]) -> list[str]:
    texts, size = [], 0
    for batch in batches:
        for text in [batch] if isinstance(batch, str) else batch:
            texts.append(text)
            size += len(text) if isinstance(text, str) else 0
        tokenizing.check_size(size)  # an endless iterator must not fill the memory
    return texts


class ParityBpeTrainer:
    def train_from_iterator(
        self, tokenizer: Any, train_iterators: Any, dev_iterators: Any = None, ratio: Any = None
    ) -> None:
        train, dev = (each and [*map(_texts, each)] for each in (train_iterators, dev_iterators))
        call(tokenizing.METHOD, self, "train_from_iterator", (tokenizer, train, dev, ratio))


class Model:
    def __new__(cls: Any, *args: Any, **kwargs: Any) -> Any:
        """A model's tables may be given as paths."""
        names = tokenizing.tables_of(cls._name)
        paths = [(dict(zip(names, args, strict=False)) | kwargs).get(name) for name in names]
        if not any(isinstance(path, str) for path in paths):
            return Remote.__new__(cls, *args, **kwargs)
        if not hasattr(cls, "read_file"):
            raise TypeError("Can't extract `str` to `Vec`")
        if not all(isinstance(path, str) for path in paths):
            raise ValueError("`vocab` and `merges` must be both be from memory or both filenames")
        tables = cls.read_file(*paths) if len(paths) > 1 else [cls.read_file(*paths)]
        options = {name: value for name, value in kwargs.items() if name not in names}
        return Remote.__new__(cls, *tables, *args[len(names) :], **options)

    def save(self, folder: StrPath, prefix: str | None = None, name: str | None = None) -> list[str]:
        state = json.loads(self.__getstate__())  # type: ignore[arg-type]
        if state["type"] == "Unigram":
            files = {"unigram.json": json.dumps(state, ensure_ascii=False, indent=2)}
        elif state["type"] == "WordPiece":
            files = {"vocab.txt": "".join(f"{token}\n" for token in state["vocab"])}
        else:
            files = {"vocab.json": _compact(state["vocab"])}
        if state["type"] == "BPE":
            files["merges.txt"] = "#version: 0.2\n" + "".join(f"{a} {b}\n" for a, b in state["merges"])
        prefix = name if prefix is None else prefix
        paths = [os.path.join(folder, file if prefix is None else f"{prefix}-{file}") for file in files]
        for path, text in zip(paths, files.values(), strict=True):
            Path(path).write_bytes(text.encode())
        return paths


class BPE:
    @staticmethod
    def read_file(vocab: StrPath, merges: StrPath) -> tuple[dict[str, int], list[tuple[str, ...]]]:
        lines = (line.removesuffix("\n").removesuffix("\r") for line in _lines(merges))
        pairs = [tuple(line.split(" ")) for line in lines if not line.startswith("#version")]
        if bad := next((number for number, pair in enumerate(pairs, 1) if len(pair) != 2), None):
            raise ValueError(f"Error while reading BPE files: Merges text file invalid at line {bad}")
        return WordLevel.read_file(vocab), pairs

    @classmethod
    def from_file(cls: Any, vocab: StrPath, merges: StrPath, **kwargs: Any) -> Any:
        return cls(*cls.read_file(vocab, merges), **kwargs)


class WordPiece:
    @staticmethod
    def read_file(vocab: StrPath) -> dict[str, int]:
        return {line.rstrip(_WHITE_SPACE): number for number, line in enumerate(_lines(vocab))}

    @classmethod
    def from_file(cls: Any, vocab: StrPath, **kwargs: Any) -> Any:
        return cls(cls.read_file(vocab), **kwargs)


class WordLevel:
    @staticmethod
    def read_file(vocab: StrPath) -> dict[str, int]:
        return dict(json.loads(Path(vocab).read_bytes()))

    @classmethod
    def from_file(cls: Any, vocab: StrPath, unk_token: str | None = None) -> Any:
        return cls(cls.read_file(vocab), unk_token)


class _Customizable:
    @staticmethod
    def custom(component: Any) -> None:
        raise NotImplementedError(NO_CALLBACKS)


class NormalizedString:
    filter = for_each = map = staticmethod(_Customizable.custom)


MEMBERS: dict[str, type] = {
    "NormalizedString": NormalizedString,
    "Tokenizer": Tokenizer,
    "decoders.Decoder": _Customizable,
    "models.BPE": BPE,
    "models.Model": Model,
    "models.WordLevel": WordLevel,
    "models.WordPiece": WordPiece,
    "normalizers.Normalizer": _Customizable,
    "pre_tokenizers.PreTokenizer": _Customizable,
    "trainers.ParityBpeTrainer": ParityBpeTrainer,
}
