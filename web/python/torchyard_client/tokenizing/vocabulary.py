"""Looks tokens and ids up. transformers asks for one at a time, so after a few the whole vocabulary is fetched."""

from collections.abc import Callable
from typing import Any

from torchyard.wire import tokenizing
from torchyard_client.tokenizing import remote

_SINGLE_LOOKUPS = 24


def looking_up(name: str) -> Callable[..., Any]:
    """A tokenizer's `id_to_token` or `token_to_id`."""

    def look_up(tokenizer: Any, *args: Any, **kwargs: Any) -> Any:
        if len(args) != 1 or type(key := args[0]) not in (int, str):
            return remote.call(tokenizing.METHOD, tokenizer, name, args, kwargs)
        known = remote.lookups.setdefault((tokenizer._handle.id, name), {})
        if key not in known and len(known) == _SINGLE_LOOKUPS:
            keys = list(tokenizer.get_vocab() if name == "token_to_id" else range(tokenizer.get_vocab_size()))
            known.update(zip(keys, remote.call(tokenizing.EACH, tokenizer, name, keys), strict=True))
        if key not in known:
            known[key] = remote.call(tokenizing.METHOD, tokenizer, name, args)
        return known[key]

    return look_up
