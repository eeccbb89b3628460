"""`num_workers` with no processes: the workers take turns in this one.

Each has what a forked worker would have: its own copy of all that the data set can reach (`forks.py`), its
`get_worker_info()`, its modes, and its own state of the generators of `torch`, `random` and NumPy. Indices are
drawn as far ahead as PyTorch draws them, but a batch is only made when it is wanted.
"""

import contextlib
import functools
import importlib
import itertools
import random
import sys
from collections import deque
from collections.abc import Iterator
from typing import Any

from torch.utils.data import _utils, dataloader

from torchyard_client.core.dispatch import tell
from torchyard_client.core.generators import Generator
from torchyard_client.core.modes import modes
from torchyard_client.loading.forks import Fork
from torchyard_client.loading.handover import handed_over
from torchyard_client.loading.snapshot import Snapshot
from torchyard_client.transport import turns

_MODES = ("grad", "inference", "autocast_on", "autocast_dtypes", "default_dtype", "default_device")


def _modes() -> list[tuple[str, Any]]:
    return [(name, getattr(modes, name)) for name in _MODES]


def _given_to_workers(loader: Any) -> tuple[Any, ...]:
    return loader.dataset, loader.collate_fn, loader.worker_init_fn


class _Worker:
    def __init__(self, loader: Any, snapshot: Snapshot, number: int, base_seed: int) -> None:
        seed = base_seed + number
        self._fork = Fork(snapshot, number, loader.num_workers)
        dataset, collate, start = map(self._fork.own, _given_to_workers(loader))
        self._new_fetcher = functools.partial(
            dataloader._DatasetKind.create_fetcher,
            *(loader._dataset_kind, dataset, loader._auto_collation, collate, loader.drop_last),
        )
        self._info = _utils.worker.WorkerInfo(
            id=number, num_workers=loader.num_workers, seed=seed, dataset=dataset
        )
        self._modes = {name: dict(value) if type(value) is dict else value for name, value in _modes()}
        self._generator = Generator().manual_seed(seed)
        self._random_state = random.Random(seed).getstate()
        self._numpy_state: Any = None
        if "numpy" in sys.modules or snapshot.imports_numpy:  # no other script should pay for loading it
            seeds = _utils.worker._generate_state(base_seed, number)
            self._numpy_state = importlib.import_module("numpy.random").RandomState(seeds).get_state()
        self._fetcher: Any = None
        self.exhausted = False
        if start is not None:
            with self._turn():
                start(number)

    def __del__(self) -> None:
        if fork := vars(self).get("_fork"):
            fork.close()

    def restart(self) -> None:
        self._fetcher, self.exhausted = None, False

    def fetch(self, indices: Any) -> Any:
        with self._turn():
            if self._fetcher is None:
                self._fetcher = self._new_fetcher()
            batch = handed_over(self._fetcher.fetch(indices), {})
        self._fork.check_links()
        return batch

    @contextlib.contextmanager
    def _turn(self) -> Iterator[None]:
        with turns.section():
            _utils.worker._worker_info = self._info
            self._swap_generators()
            self._swap_modes()
            try:
                with self._fork.turn():
                    yield
            finally:
                _utils.worker._worker_info = None
                self._swap_modes()
                self._swap_generators()

    def _swap_modes(self) -> None:
        mine, self._modes = self._modes, dict(_modes())
        vars(modes).update(mine)
        modes.changed()

    def _swap_generators(self) -> None:
        tell("swap_generator", self._generator)
        mine, self._random_state = self._random_state, random.getstate()
        random.setstate(mine)
        if self._numpy_state is not None:
            numpy_random = sys.modules["numpy"].random
            mine, self._numpy_state = self._numpy_state, numpy_random.get_state()
            numpy_random.set_state(mine)


class InProcessWorkersIter(dataloader._BaseDataLoaderIter):
    """Takes the place of PyTorch's iterator for several processes."""

    @turns.section()
    def __init__(self, loader: Any) -> None:
        super().__init__(loader)
        if loader.prefetch_factor <= 0:
            raise AssertionError("prefetch_factor must be greater than 0 when there are workers")
        if _utils.worker._worker_info is not None:
            raise AssertionError("daemonic processes are not allowed to have children")
        snapshot = self._snapshot = Snapshot(_given_to_workers(loader))
        self._workers = [
            _Worker(loader, snapshot, each, self._base_seed) for each in range(loader.num_workers)
        ]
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
        if not self._persistent_workers:
            self._shutdown_workers()
        raise StopIteration

    def _shutdown_workers(self) -> None:
        self._workers, self._order = [], itertools.cycle([])
        vars(self).pop("_snapshot", None)
        self._tasks.clear()
