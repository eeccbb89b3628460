"""What a client may use of `tokenizers`: its compiled classes, their properties, and the methods listed here.

Never list a method that opens a file, reaches the network or calls back into Python. The client has those itself.
"""

import functools
import importlib
import inspect
import os
from types import GetSetDescriptorType, ModuleType
from typing import Any

_FAMILIES = ("decoders", "models", "normalizers", "pre_tokenizers", "processors", "trainers")
_METHODS = frozenset({
    "__delitem__", "__getitem__", "__getnewargs__", "__getstate__", "__len__", "__repr__", "__setitem__",
    "__setstate__", "__str__", "_clear_cache", "_resize_cache", "add_special_tokens", "add_tokens", "alphabet",
    "append", "clear", "decode", "decode_batch", "enable_padding", "enable_truncation", "encode", "encode_batch",
    "encode_batch_fast", "from_buffer", "from_str", "get_added_tokens_decoder", "get_splits", "get_trainer",
    "get_vocab", "get_vocab_size", "get_word_count", "id_to_token", "lowercase", "lstrip", "merge", "nfc", "nfd",
    "nfkc", "nfkd", "no_padding", "no_truncation", "normalize", "normalize_str", "num_special_tokens_to_add", "pad",
    "post_process", "pre_tokenize", "pre_tokenize_str", "prepend", "process", "replace", "rstrip",
    "set_sequence_id", "slice", "split", "step", "strip", "to_encoding", "to_str", "token_to_id", "tokenize",
    "train_from_iterator", "truncate", "uppercase",
})  # fmt: skip


@functools.cache
def library() -> ModuleType:
    """Its compiled module. This is imported at first use, since an engine's machine need not have it."""
    os.environ["TOKENIZERS_PARALLELISM"] = "false"  # its pool would take every core, whatever the run's limit
    try:
        return importlib.import_module("tokenizers.tokenizers")
    except ImportError as error:
        raise ImportError(
            f"The machine that runs this script's engine lacks the tokenizers library ({error}). "
            "The server's owner can install it there with `pip install tokenizers`."
        ) from None


def name_of(kind: type) -> str:
    """Such as "Tokenizer" or "models.BPE"."""
    return f"{kind.__module__}.{kind.__name__}".removeprefix("tokenizers.")


@functools.cache
def classes() -> dict[str, type]:
    modules = [library(), *(getattr(library(), family) for family in _FAMILIES)]
    found = [kind for module in modules for kind in vars(module).values() if isinstance(kind, type)]
    return {name_of(kind): kind for kind in sorted(found, key=lambda kind: len(kind.__mro__))}


def role(kind: type, name: str) -> str | None:
    """Whether a member is a "property", a "static" method or a "method". None if a client may not use it."""
    member = next((vars(base)[name] for base in kind.__mro__[:-1] if name in vars(base)), None)
    if isinstance(member, GetSetDescriptorType):
        return None if name.startswith("_") else "property"
    if member is None or name not in _METHODS:
        return None
    return "static" if isinstance(member, staticmethod) else "method"


def catalog() -> dict[str, Any]:
    """What a client builds its classes from. Each comes after its base."""
    return {
        "version": library().__version__,
        "classes": {
            name: {
                "base": name_of(kind.__mro__[1]),
                "doc": kind.__doc__,
                "members": {
                    member: [role(kind, member), inspect.getdoc(getattr(kind, member))]
                    for member in vars(kind)
                    if role(kind, member)
                },
            }
            for name, kind in classes().items()
        },
    }
