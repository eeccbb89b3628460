"""What the rest of the client may know of a tensor, and do to it, beyond PyTorch's interface.

Only `core` names a tensor's private fields, which tests/client/test_boundaries.py holds. Unlike the tensor's methods,
nothing here can be overridden by a subclass of the script's.
"""

from collections.abc import Iterable, Iterator
from typing import Any

from torchyard_client.core.dispatch import query
from torchyard_client.core.handle import BOOKKEEPING, Handle, Meta, Node, Remote, Storage
from torchyard_client.core.views import current_meta

RESERVED_NAMES = frozenset({"_id", "_known_id", *Handle.__slots__, *BOOKKEEPING}) - {"stats"}
"""The private fields."""


def id_of(remote: Remote) -> int:
    """Its number on the engine. Asking for that of a deferred tensor queues its call."""
    return remote._id


def meta_of(tensor: Handle) -> Meta:
    """A view's may lag behind its base in what concerns autograd, unlike `current_meta`."""
    return tensor._meta


def storage_of(tensor: Handle) -> Storage:
    return tensor._storage


def offset_of(tensor: Handle) -> int | None:
    """In bytes from its storage's start, if that is known without asking."""
    return tensor._offset


def base_of(tensor: Handle) -> Handle:
    """The tensor that it is a view of, or else itself."""
    return tensor if tensor._base is None else tensor._base


def node_of(tensor: Handle) -> Node | None:
    return tensor._node


def gradient_of(tensor: Handle) -> Handle | None:
    """Its `.grad` when we last saw it."""
    return tensor._gradient


def gradient_mark(tensor: Handle) -> object:
    """After a replay, this stays the same object until something looks at `.grad` or changes it."""
    return tensor._grad_stale


def attributes_of(tensor: Handle) -> dict[str, Any]:
    """Those that the script has given it."""
    return {name: value for name, value in vars(tensor).items() if name not in BOOKKEEPING}


def is_hooked(tensor: Handle) -> bool:
    node = tensor._node
    return node is not None and node.extras is not None and bool(node.extras.hooks)


def guarded_state(tensor: Handle) -> tuple[type, Meta, bool]:
    """Its class, its present form, and whether it has hooks. Guards ask this of each tensor at each step."""
    meta, node = tensor._meta if tensor._base is None else current_meta(tensor), tensor._node
    return type(tensor), meta, node is not None and node.extras is not None and node.extras.hooks != {}


def history_of(tensors: Iterable[Handle]) -> Iterator[Node]:
    """Each node that a backward pass from these could reach."""
    waiting, seen = [tensor._node for tensor in tensors], set()
    while waiting:
        if (node := waiting.pop()) is not None and node not in seen:
            yield node
            seen.add(node)
            waiting += node.parents


def upload_changes(tensor: Handle) -> None:
    """If it shares memory with an array, bring the engine's side up to date."""
    if (mirror := tensor._storage.mirror) is not None:
        mirror.upload_changes(tensor)


def known_offset(tensor: Handle) -> int:
    """`offset_of`, asked of the engine if need be."""
    if tensor._offset is None:
        tensor._offset = query("storage_extent", tensor)[0]
    return tensor._offset


def storage_size(tensor: Handle) -> int:
    """In bytes. Afterwards the tensor's offset is known too."""
    upload_changes(tensor)  # which drops the bytes that were read, if a shared array has changed
    if tensor._storage.data is not None and tensor._offset is not None:
        return len(tensor._storage.data)
    tensor._offset, size = query("storage_extent", tensor)
    return int(size)


def move_to(tensor: Handle, storage: Storage, offset: int | None) -> None:
    """Note that it lies in other memory. The engine is not told."""
    tensor._storage, tensor._offset = storage, offset


class Saved:
    """What the client knew of a tensor, to put back when the engine has rolled it back. A generator has nothing."""

    def __init__(self, value: Any) -> None:
        self.value = value
        if isinstance(value, Handle):
            self.meta, self.storage, self.node = value._meta, value._storage, value._node
            self._rest = (value._offset, value._gradient, value._grad_stale)

    def restore(self) -> None:
        value = self.value
        if isinstance(value, Handle):
            value._meta, value._storage, value._node = self.meta, self.storage, self.node
            value._offset, value._gradient, value._grad_stale = self._rest
            for tensor in (value, value._gradient):
                if tensor is not None:
                    tensor._storage.written()


class Slot(Handle):
    """Stands for a tensor in the structure of a step's result."""

    def __init__(self, meta: Meta) -> None:
        self._meta = meta

    def __del__(self, session: Any = None) -> None:
        """It has no id to free."""
