"""Lists what is stored, largest first. Each feature says what its own items are called."""

import shutil
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

from sqlalchemy import Connection, select

from torchyard.accounts.people import OWNER, Person
from torchyard.accounts.quotas import EXEMPT_KINDS
from torchyard.accounts.settings import StoreSettings
from torchyard.db import items, tables
from torchyard.db.database import Database
from torchyard.http.problems import Problem
from torchyard.http.stored import Label, StoredKind
from torchyard.storage.bodies import DiskUse, KindUse, PersonStorage, PersonUse, StoredItem, WholeStorage

_ITEM = tables.items.c


class Inventory:
    def __init__(
        self, database: Database, data_dir: Path, limits: StoreSettings, kinds: Mapping[str, StoredKind]
    ) -> None:
        self._database, self._data_dir, self._limits, self._kinds = database, data_dir, limits, kinds

    async def of_person(
        self, person: str, asker: str, kind: str | None, offset: int, count: int
    ) -> PersonStorage:
        query = select(tables.items).where(_ITEM.person == person, *([_ITEM.kind == kind] if kind else []))
        query = query.order_by(_ITEM.size.desc(), _ITEM.created, _ITEM.id).offset(offset).limit(count)

        def read(connection: Connection) -> PersonStorage:
            rows, labels = connection.execute(query).all(), dict[str, Label]()
            for name in {row.kind for row in rows}:
                labels |= self._kinds[name].labels(connection, [row.id for row in rows if row.kind == name])
            listed = []
            for row in rows:
                label, its = labels[row.id], self._kinds[row.kind]
                if its.is_private and asker != person:
                    label = Label("Private", is_deletable=label.is_deletable)
                told = {"name": label.name, "note": label.note, "key": label.key}
                deletable = label.is_deletable and its.remove is not None
                listed.append(StoredItem.model_validate({**row._asdict(), **told, "deletable": deletable}))
            totals = items.totals_of(connection, person)
            return PersonStorage(
                used=sum(total.size for total in totals if total.kind not in EXEMPT_KINDS),
                limit=None if person == OWNER else self._limits.person_store_bytes,
                kinds=self._by_kind(totals),
                items=listed,
            )

        return await self._database.read(read)

    async def whole(self) -> WholeStorage:
        totals = defaultdict[str, list[items.Total]](list)
        for row in await self._database.rows(select(tables.totals).where(tables.totals.c.size > 0)):
            totals[row.person].append(items.Total(row.kind, row.size, row._mapping["count"]))
        kinds, disk = self._by_kind(totals.pop(tables.EVERYONE, [])), shutil.disk_usage(self._data_dir)
        people = [
            PersonUse(id=person, name=None, size=sum(each.size for each in own), kinds=self._by_kind(own))
            for person, own in totals.items()
        ]
        return WholeStorage(
            used=sum(kind.size for kind in kinds),
            limit=self._limits.store_bytes,
            disk=DiskUse(size=disk.total, free=disk.free, reserve=self._limits.reserve_of(disk.total)),
            kinds=kinds,
            people=sorted(people, key=lambda each: (-each.size, each.id)),
        )

    async def remove(self, item: str, asker: Person) -> None:
        rows = await self._database.rows(select(_ITEM.kind, _ITEM.person).where(_ITEM.id == item))
        if not rows or not asker.may_manage(rows[0].person):
            raise Problem(404, "no-such-item", "There is no such item. It may have been deleted already.")
        kind = self._kinds[rows[0].kind]
        if kind.remove is None:
            raise Problem(409, "not-deletable", f"{kind.title} cannot be deleted here.")
        await kind.remove(item)

    def _by_kind(self, totals: Iterable[items.Total]) -> list[KindUse]:
        return [
            KindUse(kind=kind, title=self._kinds[kind].title, size=size, count=count)
            for kind, size, count in sorted(totals, key=lambda total: -total.size)
        ]
