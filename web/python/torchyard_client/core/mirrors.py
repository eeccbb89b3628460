"""Memory that a tensor shares with an array or a buffer, though the two are a network apart.

Each shared storage has a mirror, which keeps a snapshot of what the engine holds, block by block. Before a
call uses a tensor, its blocks that differ from the snapshot are uploaded; after a call writes it, they are
downloaded. A block that no array covers is never fetched, so a row of a large tensor costs little.
"""

import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from torchyard.wire.answers import Form
from torchyard.wire.messages import CHUNK_BYTES
from torchyard_client.core import creation, dispatch, reading
from torchyard_client.core.handle import Handle, Node, Storage, contiguous_form
from torchyard_client.core.plans import Plan
from torchyard_client.transport.session import session
from torchyard_client.transport.turns import in_turn

BLOCK_BYTES = 2**14
_ZEROS = bytes(BLOCK_BYTES)
_SMALL_BLOCKS = 64

Span = tuple[int, int]

_mirrors: dict[int, "Mirror"] = {}  # by the id of what owns the memory
_late: set["Mirror"] = set()
"""Those that came after their tensors, which a graph may have saved before anything watched them."""


def span_of(tensor: Handle) -> Span | None:
    """The bytes of its storage that a tensor may touch, or None if that could be any."""
    meta = tensor._meta
    if tensor._offset is None or not meta.dense:
        return None
    if meta.contiguous:
        return tensor._offset, tensor._offset + meta.nbytes
    last = sum((length - 1) * stride for length, stride in zip(meta.shape, meta.form.strides, strict=True))
    return tensor._offset, tensor._offset + (last + 1) * meta.dtype.itemsize


def _runs(blocks: Iterable[int]) -> Iterator[Span]:
    """The bytes of each stretch of consecutive blocks, in pieces of up to a chunk."""
    start = stop = 0
    for block in blocks:
        if block * BLOCK_BYTES != stop or stop - start >= CHUNK_BYTES:
            if stop > start:
                yield start, stop
            start = block * BLOCK_BYTES
        stop = (block + 1) * BLOCK_BYTES
    if stop > start:
        yield start, stop


class Mirror:
    def __init__(self, owner: Any, bytes_of: Callable[[Any], memoryview], anchor: Any, sole: bool) -> None:
        """`anchor` is a tensor of the storage's bytes. `sole` says that only `owner` leads to the memory."""
        self.owner, self.anchor = owner, anchor
        self._bytes_of, self._sole = bytes_of, sole
        self._size: int = anchor._meta.nbytes
        self._snapshot: dict[int, bytes] = {}
        self._busy = False
        anchor._storage.mirror = _mirrors[id(owner)] = self
        if _WATCHER not in dispatch.watchers:
            dispatch.watchers.insert(0, _WATCHER)

    def _blocks(self, span: Span | None) -> range:
        start, stop = span or (0, self._size)
        return range(start // BLOCK_BYTES, -(-min(stop, self._size) // BLOCK_BYTES))

    def _held(self, span: Span | None) -> list[int]:
        return sorted(self._snapshot.keys() & self._blocks(span) if span else self._snapshot)

    def _note(self, start: int, data: Any) -> None:
        for at in range(0, len(data), BLOCK_BYTES):
            self._snapshot[(start + at) // BLOCK_BYTES] = bytes(data[at : at + BLOCK_BYTES])

    def memory(self) -> memoryview | None:
        """None once the owner has been resized or closed, which leaves a native tensor dangling."""
        try:
            memory = self._bytes_of(self.owner)
        except ValueError:
            return None
        return memory if len(memory) == self._size else None

    def is_forgotten(self) -> bool:
        """Whether the script can no longer tell that the two sides are shared."""
        # Each count includes our attribute and the argument.
        return sys.getrefcount(self.owner) <= 2 and (self._sole or sys.getrefcount(self.anchor._storage) <= 2)

    @in_turn
    def upload_changes(self, tensor: Handle | None = None) -> None:
        """Bring the engine up to date for `tensor`, or for the whole storage."""
        if self._busy:
            return
        if not self.is_forgotten():
            self.upload(None if tensor is None else span_of(tensor))
            return
        if sys.getrefcount(self.anchor._storage) > 2:
            self.upload(None)
        self.anchor._storage.mirror = None
        self._snapshot.clear()
        _late.discard(self)
        del _mirrors[id(self.owner)]

    def upload(self, span: Span | None) -> None:
        if self._busy or (memory := self.memory()) is None:
            return
        snapshot = self._snapshot
        changed = [
            block
            for block in self._held(span)
            if not snapshot[block].startswith(memory[block * BLOCK_BYTES : (block + 1) * BLOCK_BYTES])
        ]
        self._busy = True
        try:
            for start, stop in _runs(changed):
                with session.unrecorded():
                    creation.write_storage(self.anchor, start, memory[start:stop])
                self._note(start, memory[start:stop])
        finally:
            self._busy = False

    def written(self, tensor: Handle | None = None) -> None:
        if not self._busy:
            self._download(self._held(None if tensor is None else span_of(tensor)))

    def cover(self, span: Span | None) -> None:
        """Fetch whatever an array over these bytes needs and we do not have yet."""
        self._download([block for block in self._blocks(span) if block not in self._snapshot])
        _late.add(self)

    def _download(self, blocks: list[int]) -> None:
        memory, anchor = self.memory(), self.anchor
        if memory is None or memory.readonly:
            return
        self._busy = True
        try:
            for start, stop in _runs(blocks):
                stop = min(stop, self._size)
                if anchor._storage.data is not None:
                    memory[start:stop] = memoryview(anchor._storage.data)[start:stop]
                else:
                    with session.unrecorded():
                        reading.read_range(anchor, start, memory[start:stop])
                self._note(start, memory[start:stop])
        finally:
            self._busy = False


def mirror_of(owner: Any) -> Mirror | None:
    return _mirrors.get(id(owner))


def mirrored_storages() -> list[Storage]:
    return [mirror.anchor._storage for mirror in _mirrors.values()]


def mirror_storage(tensor: Handle, owner: Any, bytes_of: Callable[[Any], memoryview]) -> Mirror:
    """Share a tensor's storage with new memory of its size, which `cover` fills."""
    with session.unrecorded():
        anchor = creation.view_storage(tensor, contiguous_form((len(owner),), "uint8"), 0)
    return Mirror(owner, bytes_of, anchor, sole=True)


@in_turn
def tensor_over(
    owner: Any, bytes_of: Callable[[Any], memoryview], sole: bool, form: Form, offset: int
) -> Any:
    """A tensor that shares the script's memory. Its values are uploaded when they are first used."""
    with session.unrecorded():
        if (mirror := _mirrors.get(id(owner))) is None or mirror.memory() is None:
            if mirror is not None:
                mirror.anchor._storage.mirror = None
                _late.discard(mirror)
            size = len(bytes_of(owner))
            sweep_after(size)
            mirror = Mirror(owner, bytes_of, creation.zeroed_bytes(size), sole)
            mirror._snapshot = dict.fromkeys(mirror._blocks(None), _ZEROS)
        return creation.view_storage(mirror.anchor, form, offset)


def upload_saved(nodes: Iterable[Node]) -> None:
    """A backward pass reads what its forward pass saved, as that is now."""
    if not _mirrors:
        return
    for node in nodes:
        for mirror, span in node.extras.mirrored if node.extras is not None else ():
            mirror.upload(span)
    for mirror in list(_late):
        mirror.upload(None)
        if len(mirror._snapshot) > _SMALL_BLOCKS:  # a data set, which is too slow to compare at every step
            _late.discard(mirror)


class _Watcher:
    def before(self, handles: list[Any], plan: Plan | None) -> None:
        if not _mirrors or (plan is not None and plan.only_views):
            return
        # A write is followed by a download, which must not lose a change. These may write past the tensor.
        anywhere = plan is None or bool(plan.writes and plan.answer.changes)
        uploaded = set()
        for handle in handles:
            if isinstance(handle, Handle):
                for tensor in (handle, handle._gradient):
                    if tensor is not None and (mirror := tensor._storage.mirror) and mirror not in uploaded:
                        mirror.upload_changes(None if anywhere else tensor)
                        uploaded.update([mirror] * anywhere)

    def after(self, signature: Any, plan: Plan, handles: list[Any], numbers: list[Any]) -> None:
        if not _mirrors or not plan.has_history or plan.only_views:
            return
        tensors = [handle for handle in handles if isinstance(handle, Handle)]
        if mirrored := [(each._storage.mirror, span_of(each)) for each in tensors if each._storage.mirror]:
            for tensor in (*handles[len(handles) - plan.count :], *(handles[at] for at in plan.writes)):
                node = (tensor if tensor._base is None else tensor._base)._node
                if node is not None and not tensor._meta.form.is_leaf:
                    node.extended().mirrored += tuple(mirrored)


_WATCHER = _Watcher()
_sweep_at = 0


@in_turn
def sweep() -> None:
    """Drop the mirrors whose arrays the script no longer has."""
    global _sweep_at
    for mirror in list(_mirrors.values()):
        if mirror.is_forgotten():
            mirror.upload_changes()
    _sweep_at = sum(max(mirror._size, 4 * BLOCK_BYTES) for mirror in _mirrors.values()) // 4


def sweep_after(size: int) -> None:
    """Sweep now and then: the more memory is mirrored, the less often."""
    global _sweep_at
    _sweep_at -= max(size, 4 * BLOCK_BYTES)
    if _sweep_at <= 0:
        sweep()
