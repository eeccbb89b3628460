"""The copies of tensors that the engine keeps for a history. Making them and putting them back never waits.

A tensor that has not been written since its last copy shares that copy, so a frozen model costs its size once.
"""

from typing import Any, NamedTuple, cast

from torchyard_client.core import gradients
from torchyard_client.core.dispatch import query, tell
from torchyard_client.core.handle import Handle, Meta, Remote, new_remote
from torchyard_client.core.internals import gradient_of, id_of, meta_of, storage_of, upload_changes
from torchyard_client.core.keys import Loose
from torchyard_client.rewinding.state import State

_LEAST_BYTES = 512
"""What a tensor of one number really takes."""
_GENERATORS_BYTES = 12_000


class Copy:
    def __init__(self, tensor: Handle) -> None:
        self.remote, self.meta = new_remote(), meta_of(tensor)
        self.note_equal(tensor)

    def note_equal(self, tensor: Handle) -> None:
        self._storage = storage_of(tensor)
        self._version = self._storage.version

    def equals(self, tensor: Handle) -> bool:
        upload_changes(tensor)
        storage = storage_of(tensor)
        return storage is self._storage and storage.version == self._version and meta_of(tensor) is self.meta


class Kept(NamedTuple):
    """One snapshot's share of the engine."""

    remote: Remote
    copies: list[tuple[Handle, Copy]]
    leaves: list[Handle]
    """Those whose gradients the engine has copied."""
    own_gradients: list[tuple[Handle, Handle | None]]
    """Those whose gradients are among the copies, so that the script's references to them stay right."""
    new_bytes: int
    own_bytes: int
    """Of that, what no later snapshot can share."""


def _size(meta: Meta) -> int:
    return meta.nbytes + _LEAST_BYTES


def bytes_of(all_kept: list[Kept]) -> int:
    copies = {id(copy): copy for kept in all_kept for _, copy in kept.copies}
    return sum(kept.own_bytes for kept in all_kept) + sum(_size(copy.meta) for copy in copies.values())


def missing(all_kept: list[Kept]) -> list[bool]:
    """Whether each has been lost, for want of memory or after an error. Waits."""
    needed = [{id_of(kept.remote), *(id_of(copy.remote) for _, copy in kept.copies)} for kept in all_kept]
    unmade = set(query("unmade", Loose(list(set[int]().union(*needed)))))
    return [not unmade.isdisjoint(ids) for ids in needed]


class Copier:
    def __init__(self) -> None:
        self._latest: dict[int, Copy] = {}
        """By a tensor's id: the copy that it is likeliest to equal."""

    def forget(self) -> None:
        self._latest = {}

    def keep(self, state: State, *, is_end: bool) -> Kept:
        """The end keeps its gradients as the very tensors that they are, which may take a round trip."""
        tensors: list[Any] = state.tensors
        leaves = [each for each in tensors if (meta := meta_of(each)).requires_grad and meta.form.is_leaf]
        own_gradients = []
        if is_end and leaves:
            gradients.refresh(*leaves)
            own_gradients, leaves = [(leaf, gradient_of(leaf)) for leaf in leaves], []
            tensors = [*tensors, *(gradient for _, gradient in own_gradients if gradient is not None)]
        own_bytes = new_bytes = _GENERATORS_BYTES + sum(_size(meta_of(leaf)) for leaf in leaves)
        copies, pairs, latest = [], [], {}
        for tensor in tensors:
            copy = self._latest.get(number := id_of(tensor))
            if copy is None or not copy.equals(tensor):
                upload_changes(tensor)
                copy = Copy(tensor)
                pairs.append((number, id_of(copy.remote)))
                new_bytes += _size(copy.meta)
            latest[number] = copy
            copies.append((tensor, copy))
        self._latest, remote = latest, new_remote()
        generators = [id_of(generator._remote) for generator in state.generators]
        tell("keep_snapshot", *map(Loose, (id_of(remote), pairs, [*map(id_of, leaves)], generators)))
        return Kept(remote, copies, leaves, own_gradients, new_bytes, own_bytes)

    def check(self, kept: Kept) -> None:
        for tensor, copy in kept.copies:
            now, then = meta_of(tensor), copy.meta
            if (now.shape, now.dtype) != (then.shape, then.dtype):
                raise RuntimeError(
                    f"A {then.dtype.name} tensor of shape {list(then.shape)} has since become {now.dtype.name} of shape "
                    f"{list(now.shape)}, so it cannot be rewound. Call ui.history() again after such a change."
                )

    def restore(self, kept: Kept) -> None:
        changed = [(tensor, copy) for tensor, copy in kept.copies if not copy.equals(tensor)]
        tell(
            "restore_snapshot", kept.remote, Loose([(id_of(it), id_of(copy.remote)) for it, copy in changed])
        )
        gradients.mark_stale(kept.leaves)
        for tensor, _ in changed:
            storage_of(tensor).written(tensor)
        for leaf, gradient in kept.own_gradients:
            gradients.set_grad(leaf, gradient)
        self._latest = {id_of(tensor): copy for tensor, copy in kept.copies}
        for tensor, copy in kept.copies:
            copy.note_equal(tensor)
            if copy.meta.form.is_leaf and meta_of(tensor).requires_grad != copy.meta.requires_grad:
                cast(Any, tensor).requires_grad_(copy.meta.requires_grad)

    def restore_generators(self, kept: Kept) -> None:
        tell("restore_generators", kept.remote)
