"""Federated experiments: the latest weights, and a summary of each finished round."""

import dataclasses
import json
import re
import secrets
import time
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import BaseModel, Field
from sqlalchemy import Connection, Row, insert, select, update

from torchyard.accounts.quotas import add_item, check_room
from torchyard.accounts.rates import RateLimit
from torchyard.db import StoreFull, items, tables
from torchyard.db.database import Database
from torchyard.federated.settings import ExperimentSettings
from torchyard.federated.tables import experiments, rounds

FORMAT = 1
EXPERIMENTS_A_PERSON = 20
MAX_TITLE_CHARS = 100
KIND = "experiment"
PAST_KIND = "past experiment"
"""What an experiment was when it began again. These do not count among a person's experiments."""

ID = re.compile("[0-9a-f]{32}")
_DETAILS = ("patience", "generation", "finished", "over", "share", "project_hash")
_SELECT = items.select_with_item(experiments)

Ending = Literal["complete", "deadline", "manager"]


class Contribution(BaseModel):
    name: str
    samples: int
    loss: float | None


class FinishedRound(BaseModel):
    number: int
    epochs: int
    ending: Ending = Field(description="`complete` means that nobody was left to wait for.")
    samples: int
    loss: float | None = Field(description="The mean of the members' last losses, weighted by samples.")
    losses: list[float] = Field(description="The same for their first losses, their second, and so on.")
    updates: list[Contribution]
    missing: list[str]


@dataclass(frozen=True)
class Record:
    id: str
    person: str
    name: str
    expires: float | None
    patience: float
    """The seconds of silence after which a member expires."""
    generation: int = 1
    """It goes up each time that the experiment begins again."""
    finished: int = 0
    over: bool = False
    share: str | None = None
    """The share that its link opens."""
    project_hash: str | None = None

    @property
    def has_expired(self) -> bool:
        return self.expires is not None and self.expires <= time.time()


def _record(row: Row[Any]) -> Record:
    return Record(row.id, row.person, row.name, row.expires, **json.loads(row.details)["details"])


def _details(record: Record) -> str:
    return json.dumps({"format": FORMAT, "details": {name: getattr(record, name) for name in _DETAILS}})


def _write_expiry(connection: Connection, record: Record) -> None:
    """The share that its link opens lasts just as long as it does."""
    columns = tables.items.c
    ours = update(tables.items).where(columns.id.in_([record.id, record.share or ""]), ~columns.pinned)
    connection.execute(
        ours.where(columns.expires.is_distinct_from(record.expires)).values(expires=record.expires)
    )


class ExperimentStore:
    def __init__(self, database: Database, limits: ExperimentSettings) -> None:
        self._database = database
        self.limits = limits
        self.rate = RateLimit(
            limits.experiment_requests_a_minute,
            "requests to experiments",
            "TORCHYARD_EXPERIMENT_REQUESTS_A_MINUTE",
        )

    def apply_term(self) -> None:
        """After the shares' own term has been applied."""

        def write(connection: Connection) -> None:
            for kind in (KIND, PAST_KIND):
                items.apply_term(connection, kind, self.limits.experiment_seconds)
            for row in connection.execute(_SELECT.where(tables.items.c.kind == KIND)).all():
                _write_expiry(connection, _record(row))

        self._database.write_now(write)

    async def add(self, person: str, name: str, weights: bytes, patience: float) -> Record:
        record = Record(secrets.token_hex(16), person, name, self._expiry(), patience)

        def write(connection: Connection) -> None:
            theirs = {total.kind: total.items for total in items.totals_of(connection, person)}
            if theirs.get(KIND, 0) >= EXPERIMENTS_A_PERSON:
                raise StoreFull(
                    f"One person may keep {EXPERIMENTS_A_PERSON} experiments. Delete one, "
                    "under Experiments in the project's menu, or use its name again."
                )
            self._insert(connection, record, weights)

        await self._database.write(write)
        return record

    async def restart(self, record: Record, weights: bytes, patience: float) -> Record:
        """Any finished rounds are kept with their weights, as an experiment of another name."""
        changes = {"generation": record.generation + 1, "finished": 0, "over": False, "patience": patience}

        def write(connection: Connection) -> Record:
            saved = self._save(connection, record, **changes)
            if record.finished:
                self._set_aside(connection, record)
            items.remove(connection, record.id)  # and stored anew, to hold the new weights against the limits
            self._insert(connection, saved, weights)
            return saved

        return await self._database.write(write)

    async def get(self, experiment_id: str) -> Record | None:
        if not ID.fullmatch(experiment_id):
            return None
        rows = await self._database.rows(_SELECT.where(experiments.c.id == experiment_id, items.unexpired()))
        return _record(rows[0]) if rows else None

    async def named(self, person: str, name: str) -> Record | None:
        query = items.newest_first(_SELECT.where(experiments.c.name == name), person).order_by(None)
        rows = await self._database.rows(query.order_by(tables.items.c.kind != KIND).limit(1))
        return _record(rows[0]) if rows else None

    async def newest(self, person: str, count: int, before: str | None = None) -> list[Record]:
        query = items.newest_first(_SELECT, person, before).limit(count)
        return list(map(_record, await self._database.rows(query)))

    async def weights(self, experiment_id: str) -> bytes:
        content = await self._database.read(lambda each: items.get_blob(each, experiment_id, "weights"))
        if not content:
            raise items.Gone("The experiment has been deleted.")
        return content

    async def rounds(self, experiment_id: str, after: int, count: int) -> list[FinishedRound]:
        columns = rounds.c
        query = select(columns.summary).where(columns.item == experiment_id, columns.number > after)
        rows = await self._database.rows(query.order_by(columns.number).limit(count))
        return [FinishedRound.model_validate_json(row.summary) for row in rows]

    async def change(self, record: Record, **changes: Any) -> Record:
        return await self._database.write(lambda connection: self._save(connection, record, **changes))

    async def prepare_round(self, record: Record) -> Record:
        """Renews the experiment. Summaries take room, and it is now that they can be refused with no work lost."""

        def write(connection: Connection) -> Record:
            check_room(connection, self.limits, record.person, KIND, 0)
            return self._save(connection, record, over=False)

        return await self._database.write(write)

    async def add_round(self, record: Record, summary: FinishedRound, weights: bytes | None) -> Record:
        """The round and its weights are stored together. With no `weights`, the old ones stay."""
        row = {"item": record.id, "number": summary.number, "summary": summary.model_dump_json()}

        def write(connection: Connection) -> Record:
            saved = self._save(connection, record, finished=summary.number)
            connection.execute(insert(rounds), row)
            items.grow(connection, record.id, len(str(row["summary"])))
            if weights is not None:
                items.put_blob(connection, record.id, "weights", weights)
            return saved

        return await self._database.write(write)

    async def remove(self, record: Record) -> None:
        """With the share that its link opens."""
        await self._database.write(lambda connection: items.remove(connection, record.id, record.share or ""))

    def _set_aside(self, connection: Connection, record: Record) -> None:
        suffix = f" (run {record.generation})"
        name = record.name[: MAX_TITLE_CHARS - len(suffix)] + suffix
        past = Record(secrets.token_hex(16), record.person, name, self._expiry(), record.patience)
        past = dataclasses.replace(past, finished=record.finished, over=True)
        size = connection.scalar(select(tables.items.c.size).where(tables.items.c.id == record.id))
        items.add(connection, {}, id=past.id, kind=PAST_KIND, person=past.person, expires=past.expires)
        items.grow(connection, past.id, (size or 0) - items.ROW_BYTES)
        connection.execute(insert(experiments), {"id": past.id, "name": name, "details": _details(past)})
        for table in (rounds, tables.blobs):
            connection.execute(update(table).where(table.c.item == record.id).values(item=past.id))

    def _insert(self, connection: Connection, record: Record, weights: bytes) -> None:
        fields = {"id": record.id, "kind": KIND, "person": record.person, "expires": record.expires}
        add_item(connection, self.limits, {"weights": weights}, **fields)
        row = {"id": record.id, "name": record.name, "details": _details(record)}
        connection.execute(insert(experiments), row)

    def _save(self, connection: Connection, record: Record, **changes: Any) -> Record:
        """Where there is a term, every change gives the experiment a whole one from now."""
        changed = dataclasses.replace(record, expires=self._expiry(), **changes)
        query = update(experiments).where(experiments.c.id == record.id)
        if not connection.execute(query.values(details=_details(changed))).rowcount:
            raise items.Gone("The experiment has been deleted.")
        _write_expiry(connection, changed)
        if record.share not in (None, changed.share):
            items.remove(connection, str(record.share))
        return changed

    def _expiry(self) -> float | None:
        return items.expiry_after(self.limits.experiment_seconds)
