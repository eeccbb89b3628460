"""A manifest says what one version of a project holds. It names each file's content by hash."""

import json
import zlib
from dataclasses import asdict, dataclass
from typing import NamedTuple

from torchyard.projects.settings import SMALL_FILE_BYTES

FORMAT = 1

_NOTABLE_BYTES = 200


class Entry(NamedTuple):
    sha256: str
    size: int

    @property
    def is_large(self) -> bool:
        return self.size > SMALL_FILE_BYTES


@dataclass(frozen=True)
class Manifest:
    name: str
    entry: str
    args: list[str]
    origin: str | None
    folders: list[str]
    files: dict[str, Entry]
    """In the order that the page shows them."""

    def encode(self) -> bytes:
        return zlib.compress(json.dumps({"format": FORMAT, **asdict(self)}, separators=(",", ":")).encode())

    @classmethod
    def decode(cls, stored: bytes) -> "Manifest":
        fields = json.loads(zlib.decompress(stored))
        del fields["format"]
        return cls(**fields | {"files": {path: Entry(*entry) for path, entry in fields["files"].items()}})

    def hashes(self) -> set[str]:
        return {entry.sha256 for entry in self.files.values()}

    def large_paths(self) -> dict[str, str]:
        """By hash."""
        return {entry.sha256: path for path, entry in self.files.items() if entry.is_large}

    def changed_since(self, earlier: "Manifest | None") -> list[str]:
        before = earlier.files if earlier else {}
        return [path for path in self.files | before if self.files.get(path) != before.get(path)]

    def loses_much_of(self, earlier: "Manifest") -> bool:
        """A file is gone, a large one is replaced, or most of a small one is cut."""

        def is_lost(old: Entry, new: Entry | None) -> bool:
            if new is None or old.is_large:
                return new != old
            return old.size - new.size > max(new.size, _NOTABLE_BYTES)

        return any(is_lost(old, self.files.get(path)) for path, old in earlier.files.items())
