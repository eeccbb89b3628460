"""The compiled functions under their own names, as PyTorch's Python code reaches them."""

from typing import Any

from torchyard_client.core.dispatch import functions_in

_functions = functions_in("torch", "torch")
globals().update(_functions)


def _pack_padded_sequence(*args: Any) -> tuple[Any, Any]:
    data, batch_sizes = _functions["_pack_padded_sequence"](*args)
    return data, batch_sizes.cpu()


def _pad_packed_sequence(*args: Any) -> tuple[Any, Any]:
    padded, lengths = _functions["_pad_packed_sequence"](*args)
    return padded, lengths.cpu()
