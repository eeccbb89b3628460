"""`num_workers` with no processes: the workers take turns in this one.

Each has what a forked worker would have: its own copy of the data set, its `get_worker_info()`, and its own
state of the generators of `torch`, `random` and NumPy. Indices are drawn as far ahead as PyTorch draws them,
but a batch is only made when it is wanted. So a seed gives the batches that it gives natively.
"""

import contextlib
import itertools
import random
import sys
from collections import deque
from collections.abc import Iterator
from typing import Any

from torch.utils.data import Dataset, _utils, dataloader

from torchyard_client.core.dispatch import tell
from torchyard_client.core.generators import Generator


def _own_copy(dataset: Any) -> Any:
    """Shallow, so that attributes can be set for one worker and no data is duplicated."""
    if isinstance(dataset, Dataset) and hasattr(dataset, "__dict__"):
        with contextlib.suppress(TypeError):  # it also derives from a built-in type
            if not any(vars(kind).get("__slots__") for kind in type(dataset).__mro__):
                copy = object.__new__(type(dataset))
                vars(copy).update(vars(dataset))
                return copy
    return dataset


class _Worker:
    def __init__(self, loader: Any, number: int, base_seed: int) -> None:
        seed = base_seed + number
        self._loader = loader
        self._info = _utils.worker.WorkerInfo(
            id=number, num_workers=loader.num_workers, seed=seed, dataset=_own_copy(loader.dataset)
        )
        self._generator = Generator().manual_seed(seed)
        self._random_state = random.Random(seed).getstate()
        self._numpy_state: Any = None
        if "numpy" in sys.modules:  # a script that has not imported it should not pay for loading it
            seeds = _utils.worker._generate_state(base_seed, number)
            self._numpy_state = sys.modules["numpy"].random.RandomState(seeds).get_state()
        self._fetcher: Any = None
        self.exhausted = False
        if loader.worker_init_fn is not None:
            with self._turn():
                loader.worker_init_fn(number)

    def restart(self) -> None:
        self._fetcher, self.exhausted = None, False

    def fetch(self, indices: Any) -> Any:
        loader = self._loader
        with self._turn():
            if self._fetcher is None:
                self._fetcher = dataloader._DatasetKind.create_fetcher(
                    loader._dataset_kind,
                    self._info.dataset,
                    loader._auto_collation,
                    loader.collate_fn,
                    loader.drop_last,
                )
            return self._fetcher.fetch(indices)

    @contextlib.contextmanager
    def _turn(self) -> Iterator[None]:
        outer, _utils.worker._worker_info = _utils.worker._worker_info, self._info
        self._swap_generators()
        try:
            yield
        finally:
            _utils.worker._worker_info = outer
            self._swap_generators()

    def _swap_generators(self) -> None:
        tell("swap_generator", self._generator)
        mine, self._random_state = self._random_state, random.getstate()
        random.setstate(mine)
        if self._numpy_state is not None:
            numpy_random = sys.modules["numpy"].random
            mine, self._numpy_state = self._numpy_state, numpy_random.get_state()
            numpy_random.set_state(mine)


class TakingTurns(dataloader._BaseDataLoaderIter):
    """Takes the place of PyTorch's iterator for several processes."""

    def __init__(self, loader: Any) -> None:
        super().__init__(loader)
        if loader.prefetch_factor <= 0:
            raise AssertionError("prefetch_factor must be greater than 0 when there are workers")
        self._workers = [_Worker(loader, number, self._base_seed) for number in range(loader.num_workers)]
        self._tasks: deque[tuple[_Worker, Any]] = deque()
        self._reset(loader, first_iter=True)

    def _reset(self, loader: Any, first_iter: bool = False) -> None:
        # Persistent workers would have made these batches, and drawn their random numbers, already.
        while self._tasks:
            worker, indices = self._tasks.popleft()
            with contextlib.suppress(Exception):
                worker.fetch(indices)
        super()._reset(loader, first_iter)
        self._order = itertools.cycle(self._workers)
        for worker in self._workers:
            worker.restart()
        for _ in range(loader.prefetch_factor * len(self._workers)):
            self._hand_out()

    def _hand_out(self) -> None:
        with contextlib.suppress(StopIteration):
            indices = next(self._sampler_iter)
            candidates = itertools.islice(self._order, len(self._workers))
            self._tasks.append((next(each for each in candidates if not each.exhausted), indices))

    def _next_data(self) -> Any:
        while self._tasks:
            worker, indices = self._tasks.popleft()
            if worker.exhausted:
                continue
            try:
                return worker.fetch(indices)
            except StopIteration:
                if self._dataset_kind != dataloader._DatasetKind.Iterable:
                    raise
                worker.exhausted = True
            finally:
                self._hand_out()
        raise StopIteration

    def _shutdown_workers(self) -> None:
        """Scripts call this to end worker processes, and there are none."""
