"""The cache of downloads, for one script on this machine. A server with the same data folder shares it."""

import functools
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from torchyard.fetching.reader import Reader


class OwnCache:
    """A `Reader` that is made at its first use, since its imports are slow and most scripts download nothing."""

    def __init__(self, data_dir: Path) -> None:
        self._data_dir = data_dir.absolute()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._reader, name)

    @functools.cached_property
    def _reader(self) -> "Reader":
        from torchyard.accounts.people import OWNER, Person
        from torchyard.fetching.fetcher import Fetcher
        from torchyard.fetching.reader import Reader

        return Reader(Fetcher(self._data_dir), Person(OWNER))
