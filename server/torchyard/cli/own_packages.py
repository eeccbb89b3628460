"""Finds packages for one script on this machine, with the cache that a server of the same data folder has."""

import functools
from pathlib import Path
from typing import TYPE_CHECKING, Any

from torchyard.wire.packages import Wheel

if TYPE_CHECKING:
    from torchyard.packages.planner import Job, Planner


class OwnPackages:
    """Its imports wait for its first use, since they are slow and most scripts install nothing."""

    def __init__(self, data_dir: Path) -> None:
        self._data_dir = data_dir.absolute()
        self._job: Job | None = None

    def ask(self, wanted: dict[str, Any]) -> dict[str, Any]:
        from torchyard.accounts.people import OWNER, Person
        from torchyard.fetching.reader import WAIT_SECONDS
        from torchyard.packages.wanted import Wanted

        asked = Wanted.model_validate(wanted)
        if self._job is None or self._job.wanted != asked:
            self._job = self._planner.start(asked, Person(OWNER))
        job = self._job
        try:
            job.ended.wait(WAIT_SECONDS)
        except KeyboardInterrupt:
            job.is_cancelled, self._job = True, None  # or its downloads would hold up the exit
            raise
        if (state := job.state)["state"] != "working":
            self._job = None
        return state

    def read(self, wheel: Wheel) -> bytes:
        if (file := self._planner.index.cache.hold(wheel["sha256"])) is None:
            raise OSError(f"{wheel['file']} is no longer in the cache. Try again.")
        with file:
            return file.read(0, file.size)

    @functools.cached_property
    def _planner(self) -> "Planner":
        from torchyard.packages.planner import Planner
        from torchyard.packages.targets import this_python

        return Planner(self._data_dir, this_python())
