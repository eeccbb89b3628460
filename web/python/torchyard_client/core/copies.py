"""How a tensor is copied and pickled, and the storage that both go by."""

import copy
from typing import Any

from torchyard_client.core.dispatch import run
from torchyard_client.core.internals import attributes_of


class Copyable:
    __slots__ = ()

    def __copy__(self: Any) -> Any:
        made = self._make_subclass(self.__class__, self, self.requires_grad)
        vars(made).update(attributes_of(self))
        return made

    def __deepcopy__(self: Any, memo: dict[Any, Any]) -> Any:
        if not self.is_leaf:
            raise RuntimeError(
                "Only Tensors created explicitly by the user (graph leaves) support the deepcopy protocol at the moment."
            )
        # Tensors that share memory have copies that share memory.
        shared = memo.setdefault("torch", {})
        made = run("copy_sharing", self, shared.get(self._storage))
        shared.setdefault(self._storage, made)
        made.__class__ = self.__class__
        if self.requires_grad:
            made.requires_grad = True
        memo[id(self)] = made
        if self.grad is not None:
            made.grad = copy.deepcopy(self.grad, memo)
        vars(made).update(copy.deepcopy(attributes_of(self), memo))
        return made

    def untyped_storage(self: Any) -> Any:
        from torch.storage import _storage_of

        return _storage_of(self)

    def storage(self: Any) -> Any:
        from torch.storage import TypedStorage

        return TypedStorage(self.untyped_storage(), self.dtype)

    def __reduce_ex__(self: Any, protocol: Any) -> Any:
        from torch.serialization import reduce_tensor

        return reduce_tensor(self)
