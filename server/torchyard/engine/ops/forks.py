"""The tensors of a DataLoader's workers. They lie in the script's own storages, copied on write by pages."""

from functools import partial

import torch

from torchyard.engine.tensors import values
from torchyard.engine.tensors.describe import byte_offset, storage_key
from torchyard.wire.pages import PAGE_BYTES, Overlay, pages_of


def _read(tensor: torch.Tensor, start: int, stop: int) -> bytes:
    return values.bytes_of(values.storage_view(tensor)[start:stop])


def _pages(tensor: torch.Tensor, whole: bool = False) -> range:
    if whole:
        return pages_of(0, tensor.untyped_storage().nbytes())
    if not tensor.numel():
        return range(0)
    last = sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True))
    return pages_of(byte_offset(tensor), byte_offset(tensor) + (last + 1) * tensor.element_size())


class Fork:
    """One set of workers."""

    def __init__(self) -> None:
        self._memories: dict[int, torch.Tensor] = {}  # these keep the storages, and so their keys, in use
        self._older: dict[int, dict[int, bytes]] = {}
        self._overlays: dict[tuple[int, int], Overlay] = {}
        self._entered: set[Overlay] = set()

    def _key(self, tensor: torch.Tensor) -> int:
        key = storage_key(tensor)
        if key not in self._memories:
            self._memories[key], self._older[key] = values.storage_view(tensor), {}
        return key

    def enter(self, worker: int, tensor: torch.Tensor, writing: bool, limit: int) -> None:
        key = self._key(tensor)
        if (worker, key) not in self._overlays:
            memory = self._memories[key]
            access = partial(_read, memory), partial(values.write_storage, memory)
            self._overlays[worker, key] = Overlay(*access, self._older[key])
        overlay = self._overlays[worker, key]
        self._entered.add(overlay)
        overlay.enter(_pages(tensor, tensor.untyped_storage().nbytes() <= limit), writing)

    def leave(self) -> None:
        while self._entered:
            self._entered.pop().leave()

    def preserve(self, tensor: torch.Tensor) -> None:
        """The script is about to write to it, which the workers must not see."""
        self.leave()
        older, pages = self._older[self._key(tensor)], _pages(tensor)
        if missing := [page for page in pages if page not in older]:
            content = _read(tensor, missing[0] * PAGE_BYTES, (missing[-1] + 1) * PAGE_BYTES)
            for page in missing:
                at = (page - missing[0]) * PAGE_BYTES
                older[page] = content[at : at + PAGE_BYTES]
