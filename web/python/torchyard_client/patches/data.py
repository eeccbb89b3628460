"""Adjusts `torch.utils.data`: batches are gathered whole, and workers are not processes."""

import sys
from collections.abc import Callable
from typing import Any

from torchyard_client.core import creation, deferred, stacking
from torchyard_client.core.dispatch import run
from torchyard_client.core.internals import meta_of
from torchyard_client.core.tensor import Tensor
from torchyard_client.loading import gather
from torchyard_client.loading.workers import InProcessWorkersIter
from torchyard_client.transport.session import session


def patch(data: Any) -> None:
    vars(data.dataloader.torch).setdefault("set_vital", _unreported)
    data.dataloader._MultiProcessingDataLoaderIter = InProcessWorkersIter
    data.DataLoader.check_worker_number_rationality = _any_number_will_do
    data._utils.pin_memory.pin_memory = _unpinned

    gather.gatherers[Tensor.__getitem__] = gather.rows
    gather.gatherers[data.TensorDataset.__getitem__] = gather.gather_tensors
    gather.gatherers[data.Subset.__getitem__] = gather.gather_subset
    gather.harmless_getitems.add(data.Subset.__getitems__)
    _adjust_collation(data._utils.collate)
    _defer_samples(data._utils.fetch._MapDatasetFetcher)
    _defer_samples(data._utils.fetch._IterableDatasetFetcher)
    _gather_batches(data._utils.fetch._MapDatasetFetcher, data._utils.collate)


def _unreported(name: str, attribute: str, value: str) -> None:
    """PyTorch 2.11's DataLoader reports its use to a log that is off by default."""


def _any_number_will_do(loader: Any) -> None:
    """PyTorch warns of more workers than cores. Ours use no core."""


def _unpinned(batch: Any, device: Any = None) -> Any:
    """A batch is on the engine already."""
    return batch


def _defer_samples(fetcher: Any) -> None:
    at_once = fetcher.fetch

    def fetch(self: Any, indices: Any) -> Any:
        if deferred.active or session.recorder is not None:
            return at_once(self, indices)
        with deferred.Deferral(stacking.stack):
            return at_once(self, indices)

    fetcher.fetch = fetch


def _gather_batches(fetcher: Any, collation: Any) -> None:
    one_by_one, table = fetcher.fetch, collation.default_collate_fn_map
    stack = table[Tensor]

    def fetch(self: Any, indices: Any) -> Any:
        batch = None
        if (
            self.auto_collation
            and self.collate_fn is collation.default_collate
            and table.get(Tensor) is stack
        ):
            batch = gather.gather(self.dataset, indices)
        return one_by_one(self, indices) if batch is None else batch

    fetcher.fetch = fetch


def _adjust_collation(collation: Any) -> None:
    table, collate, collate_tensors = (
        collation.default_collate_fn_map,
        collation.collate,
        collation.collate_tensor_fn,
    )

    def stack(batch: Any, *, collate_fn_map: Any = None) -> Any:
        """In a worker, PyTorch's own would look for memory to share between processes."""
        if (stacked := stacking.stack(batch)) is not None:
            return stacked
        return run("torch.stack", batch, 0) if meta_of(batch[0]).dense else collate_tensors(batch)

    def collate_knowing_numpy(batch: Any, *, collate_fn_map: Any = None) -> Any:
        # The table was made without NumPy, which only a script that imports it has to load.
        if (numpy := sys.modules.get("numpy")) is not None and numpy.ndarray not in table:
            table[numpy.ndarray] = _array_collator(collation.collate_numpy_array_fn)
            table[numpy.bool_, numpy.number, numpy.object_] = collation.collate_numpy_scalar_fn
        return collate(batch, collate_fn_map=collate_fn_map)

    table[Tensor] = stack
    collation.collate = collate_knowing_numpy


def _array_collator(one_by_one: Callable[..., Any]) -> Callable[..., Any]:
    def collate_arrays(batch: Any, *, collate_fn_map: Any = None) -> Any:
        """One upload for the batch."""
        kinds = {(type(each), getattr(each, "shape", None), getattr(each, "dtype", None)) for each in batch}
        if len(kinds) > 1 or batch[0].dtype.kind not in "biufc":
            return one_by_one(batch, collate_fn_map=collate_fn_map)
        return creation.tensor(sys.modules["numpy"].stack(batch))

    return collate_arrays
