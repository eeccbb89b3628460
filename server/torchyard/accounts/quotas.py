"""How much of the store a person, and everyone together, may fill.

Code and hand-ins are small and cannot be made again, and all the rest is *bulk*. Bulk is refused first, and
however much of it there is, it leaves the others a part of a person's quota, of the store and of the disk.
"""

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sqlalchemy import Connection

from torchyard.accounts.people import OWNER
from torchyard.accounts.settings import StoreSettings
from torchyard.db import StoreFull, items
from torchyard.db.database import folders_of
from torchyard.db.tables import EVERYONE
from torchyard.settings import MIB, describe_size

EXEMPT_KINDS: set[str] = set()
"""Items that count against no person, and are not bulk. A feature adds such a kind beside its table."""

_CODE = "project"
_ON_DISK_ALREADY = "file"
"""Its bytes were held against the disk as they came, by `check_disk`."""
_BULK_PART = 3 / 4
"""Members' bulk is refused once the store is this full."""
_HEADROOM_BYTES = 256 * MIB
_EDIT_BYTES = 64 * 2**10
_TAKERS_NAMED = 3
_SEE_STORAGE = "Open Storage in the project's menu to see what takes the room, and to delete some."


def add_item(
    connection: Connection, limits: StoreSettings, contents: Mapping[str, bytes], **fields: Any
) -> None:
    """Add an item with its blobs, unless that would take the store, or its person, past a limit."""
    needed = items.ROW_BYTES + sum(map(len, contents.values()))
    check_room(connection, limits, fields["person"], fields["kind"], needed)
    items.add(connection, contents, **fields)


def check_room(connection: Connection, limits: StoreSettings, person: str, kind: str, needed: int) -> None:
    """Raises `StoreFull`. What frees room is never refused."""
    if needed < 0:
        return
    is_bulk = kind not in EXEMPT_KINDS
    if is_bulk:
        own = {each: size for each, size in _sizes(connection, person).items() if each not in EXEMPT_KINDS}
        if person != OWNER:
            _check_quota(limits, own, kind, needed)
        # Data that is kept in a project is bulk too.
        is_bulk = kind != _CODE or (needed > _EDIT_BYTES and own.get(_CODE, 0) + needed > _HEADROOM_BYTES)
    _check_store(limits, _sizes(connection, EVERYONE), person, is_bulk, needed)
    if is_bulk:
        for folder in folders_of(connection):
            check_disk(folder, limits, 0 if kind == _ON_DISK_ALREADY else needed)


def check_disk(folder: Path, limits: StoreSettings, needed: int) -> None:
    """For bulk that is about to be written in this folder."""
    disk = shutil.disk_usage(folder)
    if disk.free - needed < (reserve := limits.reserve_of(disk.total)):
        raise StoreFull(
            f"The server's disk is full, so nothing was stored: it has {describe_size(disk.free)} free, and keeps "
            f"{describe_size(reserve)} for code and hand-ins (TORCHYARD_DISK_RESERVE_MIB). {_SEE_STORAGE}"
        )


def _sizes(connection: Connection, person: str) -> dict[str, int]:
    return {total.kind: total.size for total in items.totals_of(connection, person)}


def _check_quota(limits: StoreSettings, own: Mapping[str, int], kind: str, needed: int) -> None:
    used, limit = sum(own.values()), limits.person_store_bytes
    if kind == _CODE:
        code = own.get(_CODE, 0)
        used = code + min(used - code, limit) - min(_HEADROOM_BYTES, limit // 4)
    if used + needed > limit:
        raise StoreFull(
            f"You have no room for {describe_size(needed)} more: one person may keep {describe_size(limit)} "
            f"(TORCHYARD_PERSON_STORE_MIB). {_takers(own)}{_SEE_STORAGE}"
        )


def _check_store(
    limits: StoreSettings, sizes: Mapping[str, int], person: str, is_bulk: bool, needed: int
) -> None:
    held = used = sum(sizes.values())
    limit, bulk_limit = limits.store_bytes, int(limits.store_bytes * _BULK_PART)
    if not is_bulk:
        work = sum(size for kind, size in sizes.items() if kind == _CODE or kind in EXEMPT_KINDS)
        used = work + min(held - work, bulk_limit)
    elif person != OWNER:
        limit = bulk_limit
    if used + needed > limit:
        raise StoreFull(
            f"The server's store is full: it holds {describe_size(held)} of {describe_size(limit)} "
            f"(TORCHYARD_STORE_MIB), and this needs {describe_size(needed)}. {_takers(sizes)}{_SEE_STORAGE}"
        )


def _takers(sizes: Mapping[str, int]) -> str:
    largest = sorted(sizes, key=sizes.__getitem__, reverse=True)[:_TAKERS_NAMED]
    named = ", ".join(f"{kind}s ({describe_size(sizes[kind])})" for kind in largest)
    return named and f"Most is taken by {named}. "
