"""What the client knows of a tensor: its id on the engine, its form, its storage and its history."""

import math
import weakref
from collections.abc import Callable
from typing import Any

from torchyard.wire.answers import Form
from torchyard_client.core.values import DTYPES, LAYOUTS, Size, device
from torchyard_client.transport.session import session


class Meta:
    """A form and a device label. Equal ones are one object, so a call's key hashes them by identity."""

    def __init__(self, form: Form, label: device) -> None:
        self.form = form
        self.device = label
        self.shape = tuple.__new__(Size, form.shape)
        self.dtype = DTYPES[form.dtype]
        self.layout = LAYOUTS.get(form.layout, LAYOUTS["strided"])
        self.requires_grad = form.requires_grad
        self.numel = math.prod(form.shape)
        self.nbytes = self.numel * self.dtype.itemsize
        self.dense = form.layout == "strided"
        self.plain = self.dense and not (form.conj or form.neg)  # its storage holds its values as they are
        self.contiguous = self.dense and (self.numel == 0 or self.is_packed(range(len(form.shape))))
        self.gradient_proven = False  # a leaf like this has been seen to get the gradient we predict

    def is_packed(self, order: Any) -> bool:
        """Whether the elements lie side by side when the dimensions are taken in `order`."""
        expected = 1
        for dim in reversed(order):
            if self.shape[dim] != 1 and self.form.strides[dim] != expected:
                return False
            expected *= self.shape[dim]
        return True

    def but(self, **changes: Any) -> "Meta":
        return meta_for(self.form._replace(**changes), self.device)


_metas: weakref.WeakValueDictionary[tuple[Form, device], Meta] = weakref.WeakValueDictionary()


def meta_for(form: Form, label: device) -> Meta:
    meta = _metas.get((form, label))
    if meta is None:
        meta = _metas[form, label] = Meta(form, label)
    return meta


def contiguous_form(shape: tuple[int, ...], dtype: str) -> Form:
    strides, step = [], 1
    for size in reversed(shape):
        strides.append(step)
        step *= max(size, 1)
    return Form(tuple(shape), tuple(reversed(strides)), dtype)


class Storage:
    """Stands for one block of the engine's memory, and is shared by the tensors that alias it.

    The defaults are class attributes because one of these is made for nearly every call.
    """

    version = 0
    data: bytes | None = None  # all of its bytes, if they have been read since the last write
    misses = 0  # reads since the last write that `data` could not serve
    size: int | None = None  # in bytes, if that has been asked since the last write
    mirror: Any = None  # the script's memory that it is kept equal to
    after_write: Callable[["Handle"], Any] | None = None  # is given the part that was written
    shared = False  # by `share_memory_`, so a DataLoader's workers see each other's writes
    paged = False  # it is a worker's, and differs from the memory that it shares (`loading/storages.py`)

    def before_read(self, tensor: "Handle", limit: int) -> None:
        """Its values are about to be fetched, with the whole storage if that has at most `limit` bytes."""

    def written(self, tensor: "Handle | None" = None) -> None:
        """`tensor` is the part that was written, if that is known."""
        self.version += 1
        self.data = self.size = None
        self.misses = 0
        if self.mirror is not None:
            self.mirror.written(tensor)
        if self.after_write is not None and tensor is not None:
            self.after_write(tensor)


class Source:
    """What the nodes of one signature's results have in common."""

    __slots__ = ("irregular", "name", "proven")

    def __init__(self, name: str, irregular: bool = False) -> None:
        self.name = name
        self.proven = False  # a backward pass through it gave the gradients that we predicted
        self.irregular = irregular  # one did not, or cannot be predicted


_dying: list[Any] = []
"""What released nodes held. It starts with None while a release is in progress."""


class Node:
    """A shadow of the engine's autograd graph, just enough to tell which leaves get a gradient."""

    __slots__ = ("extras", "parents", "source", "spent")

    def __init__(self, source: Source, parents: list["Node"]) -> None:
        self.source = source
        self.parents = parents
        self.spent = False  # a backward pass has freed its saved tensors
        self.extras: Extras | None = None

    def __del__(self, dying: list[Any] = _dying) -> None:
        """Release a graph in a loop. Left to itself, a long chain overflows the browser's call stack."""
        if dying:
            dying += self.parents, self.extras
            return
        dying += None, self.parents, self.extras
        del self.parents, self.extras
        while dying:
            dying.pop()

    def extended(self) -> "Extras":
        if self.extras is None:
            self.extras = Extras()
        return self.extras


class Extras:
    """What few nodes have."""

    def __init__(self) -> None:
        self.owner: weakref.ref[Handle] | None = None  # the leaf, or the tensor that retains its gradient
        self.hooks: dict[str, Any] = {}
        self.grad_fn: Any = None
        self.mirrored: tuple[Any, ...] = ()  # the shared memory that its call read, as mirrors and spans


LEAF = Source("AccumulateGrad")
LEAF.proven = True

leaves: weakref.WeakValueDictionary[int, "Handle"] = weakref.WeakValueDictionary()
"""Every living tensor that a backward pass could give a gradient."""


class Remote:
    """An object on the engine, which lives as long as this does."""

    __slots__ = ("__weakref__", "_known_id")
    _known_id: int  # 0 while a deferred tensor has none
    _base: Any = None
    _storage: Any = None

    @property
    def _id(self) -> int:
        return self._known_id

    def __del__(self, session: Any = session) -> None:  # bound here, since globals are gone at exit
        session.freed.append(self._known_id)


def new_remote() -> Remote:
    remote = Remote()
    remote._known_id = session.new_id()
    return remote


class Handle(Remote):
    """The state of a `Tensor`."""

    __slots__ = ("__dict__", "_base", "_deferred", "_epoch", "_meta", "_node", "_offset", "_storage")
    _meta: Meta
    _storage: Storage
    _offset: int | None  # in bytes from the storage's start, where known
    _node: Node | None
    _base: "Handle | None"
    _epoch: int  # counts changes to a base's history; a view that lags behind its base is out of date
    _deferred: Any  # None, or while it has no id yet, the call that will make it (`core/deferred.py`)

    # Few tensors set these.
    _gradient: "Handle | None" = None
    _grad_stale: bool | tuple[bool, int] = False  # the engine may have changed `.grad` (`gradients.expect`)
    _read: tuple[Storage, int, Meta, bytes] | None = None
    _since: int | None = None  # the position at which the compiled call that made it began
    _retains = False
    _printed: tuple[Any, str] | None = None

    def __del__(self, session: Any = session) -> None:
        if self._known_id:
            session.freed.append(self._known_id)


BOOKKEEPING = frozenset({"_gradient", "_grad_stale", "_read", "_since", "_retains", "_printed", "stats"})
"""What we keep in a tensor's `__dict__`, as opposed to the script's own attributes."""


def labelled(tensor: Handle, label: device) -> Handle:
    """Give a new tensor the device label that it should have, in place."""
    if tensor._meta.device is not label:
        tensor._meta = meta_for(tensor._meta.form, label)
    return tensor


def become_leaf(tensor: Handle) -> None:
    tensor._node = Node(LEAF, [])
    tensor._node.extended().owner = weakref.ref(tensor)
    leaves[tensor._id] = tensor
