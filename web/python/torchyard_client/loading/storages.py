"""A worker's tensors, which use the script's memory on the engine until one side writes.

A worker has a `Storage` of its own for each one that it shares. While nobody has written, that costs no call.
After that, each use first has the engine lay the worker's pages over the memory (`wire/pages.py`), and the end
of its turn puts the memory back.
"""

import re
from typing import Any

from torchyard_client.core import creation, deferred, dispatch, mirrors
from torchyard_client.core.catalog import Operation
from torchyard_client.core.handle import Handle, Remote, Storage, contiguous_form, new_remote
from torchyard_client.core.internals import id_of, meta_of, move_to, offset_of, storage_of
from torchyard_client.core.keys import Loose
from torchyard_client.core.overrides import DisableTorchFunction
from torchyard_client.transport.session import session

_BLIND = frozenset({"alias", "form", "make_leaf", "storage_extent", "version", "view_storage"})
_READERS = _BLIND | {"copy_sharing", "drawable", "format_tensor", "transform_image", "transform_samples"}
_IN_PLACE = re.compile(
    r"__i(add|sub|mul|truediv|floordiv|mod|pow|and|or|xor|lshift|rshift)__|__setitem__|.*[^_]_|.*(batch|instance)_norm"
)

_open: set["Storages"] = set()


class WorkerStorage(Storage):
    def __init__(self, storages: "Storages", worker: int) -> None:
        self.storages, self.worker = storages, worker

    def before_read(self, tensor: Handle, limit: int) -> None:
        if self.paged:
            self.storages.enter(self.worker, tensor, False, limit)

    def written(self, tensor: Handle | None = None) -> None:
        self.paged = True
        super().written(tensor)


class Storages:
    """Those that one set of workers shares with the script."""

    def __init__(self) -> None:
        self._copies: dict[Storage, dict[int, WorkerStorage]] = {}
        self._changed: set[Storage] = set()  # by the script
        self._fork: Remote | None = None
        self._entered = False

    def add(self, tensor: Handle) -> None:
        storage = storage_of(tensor)
        if storage not in self._copies:
            if storage.mirror is not None:
                storage.mirror.upload_changes()
            self._copies[storage] = {}
            _open.add(self)
            if _intercept not in dispatch.interceptors:
                dispatch.interceptors.insert(0, _intercept)

    def originals(self) -> list[Storage]:
        return list(self._copies)

    def was_written(self, worker: int, original: Storage) -> bool:
        storage = self._copies[original].get(worker)
        return storage is not None and storage.version > 0

    def close(self) -> None:
        _open.discard(self)
        self._copies, self._fork = {}, None

    def alias(self, worker: int, tensor: Any) -> Any:
        """A tensor of the worker's, with no history, that has the values which `tensor` had at the start."""
        original, copies = storage_of(tensor), self._copies[storage_of(tensor)]
        if worker not in copies:
            storage = copies[worker] = WorkerStorage(self, worker)
            if original in self._changed:
                storage.paged = True
            else:
                storage.data = original.data
        with session.unrecorded(), DisableTorchFunction():
            if (offset := offset_of(tensor)) is None or not meta_of(tensor).plain:
                made = tensor.data
            else:
                form = meta_of(tensor).form._replace(requires_grad=False, is_leaf=True, view=0)
                made = creation.view_storage(tensor, form, offset)
        move_to(made, copies[worker], offset_of(made))
        return made

    def _tell(self, name: str, *args: Any) -> None:
        with session.unrecorded(), deferred.unseen(), DisableTorchFunction():
            if self._fork is None:
                self._fork = new_remote()
                dispatch.tell("keep_fork", Loose(id_of(self._fork)))
            dispatch.tell(name, self._fork, *args)

    def enter(self, worker: int, tensor: Handle, writing: bool, limit: int = 0) -> None:
        self._entered = True
        self._tell("enter_pages", Loose(worker), tensor, writing, Loose(limit))

    def leave(self, worker: int) -> None:
        """A worker's turn ends."""
        for storage in mirrors.mirrored_storages():
            if isinstance(storage, WorkerStorage) and (storage.storages, storage.worker) == (self, worker):
                storage.mirror.upload_changes()
        if self._entered:
            self._entered = False
            self._tell("leave_pages")

    def preserve(self, tensor: Handle) -> None:
        self._tell("preserve_pages", tensor)
        self._changed.add(storage_of(tensor))
        for storage in self._copies[storage_of(tensor)].values():
            storage.paged = True


def _may_write(operation: Operation, kwargs: Any) -> bool:
    """For a call whose answer is not known yet. Saying yes too often costs only time."""
    space, _, name = operation.name.rpartition(".")
    if space in ("", "optim", "F"):
        return name not in _READERS
    return bool(_IN_PLACE.fullmatch(name)) or "out" in (kwargs or ())


def _intercept(operation: Operation, args: Any, kwargs: Any, signature: Any, handles: Any, _: Any) -> None:
    if not _open:
        dispatch.interceptors.remove(_intercept)
        return
    plan = signature and signature.plan
    if plan is not None and plan.only_views:
        return
    writes = plan.writes if plan is not None else range(len(handles) * _may_write(operation, kwargs))
    for index, handle in enumerate(handles):
        storage = storage_of(handle)
        if type(storage) is WorkerStorage:
            if index in writes or (storage.paged and operation.name not in _BLIND):
                part, limit = _used_part(operation, args, handle), 2**62 * (operation.name == "copy_sharing")
                storage.storages.enter(storage.worker, part, index in writes, limit)
        elif index in writes and storage is not None:
            for storages in list(_open):
                if storage in storages._copies:
                    storages.preserve(_used_part(operation, args, handle))


def _used_part(operation: Operation, args: Any, tensor: Any) -> Any:
    """An upload and `x[i] = ...` name a whole tensor, and change only part of it."""
    with session.unrecorded(), deferred.unseen(), DisableTorchFunction():
        if operation.name == "write_storage":
            return creation.view_storage(
                tensor, contiguous_form((len(args[2].value),), "uint8"), args[1].value
            )
        if operation.name == "Tensor.__setitem__" and tensor is args[0] and tensor is not args[2]:
            first = args[1][0] if type(args[1]) is tuple and args[1] else None
            if type(first) is Loose and type(first.value) is int:
                return tensor[first.value]
    return tensor
