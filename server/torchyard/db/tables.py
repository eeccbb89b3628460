"""The database's tables. A change here needs a migration, in `migrations/versions`.

Whatever is stored is an *item*, which has a person, a size and an expiry. Its own row and its blobs hang
from it, so space is counted and expired things are dropped in one way for every kind. Times are seconds
since 1970.
"""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Integer,
    LargeBinary,
    MetaData,
    String,
    Table,
    Text,
    UniqueConstraint,
)

REVISION = "0003"
"""The last migration."""

metadata = MetaData(
    naming_convention={
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "pk": "pk_%(table_name)s",
    }
)


def _item(name: str) -> Column[str]:
    return Column(name, String(32), ForeignKey("items.id", ondelete="CASCADE"), primary_key=True)


items = Table(
    "items",
    metadata,
    Column("id", String(32), primary_key=True),
    Column("kind", String(16), nullable=False),
    Column("person", String(64), nullable=False, index=True),
    Column("created", Double, nullable=False),
    Column("expires", Double, index=True),  # null: never
    Column("size", BigInteger, nullable=False),
    Column("idempotency_key", String(255)),
    Column("fingerprint", String(64)),  # of the request that carried the key
    UniqueConstraint("person", "idempotency_key"),
)

blobs = Table(
    "blobs",
    metadata,
    _item("item"),
    Column("name", String(32), primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("data", LargeBinary, nullable=False),
)

shares = Table(
    "shares",
    metadata,
    _item("id"),
    Column("secret_hash", String(64), nullable=False),
    Column("title", Text, nullable=False),
    Column("details", Text, nullable=False),  # JSON, with a version: all but the title and the blobs
)

jobs = Table(
    "jobs",
    metadata,
    _item("id"),
    Column("title", Text, nullable=False),
    Column("state", String(16), nullable=False, index=True),
    Column("steps", Integer, nullable=False),
    Column("step", Integer, nullable=False),
    Column("loss_count", Integer, nullable=False),
    Column("last_loss", LargeBinary),  # as in `losses`, since SQLite has no NaN
    Column("checkpoint_step", Integer, nullable=False),
    Column("checkpoint_loss_count", Integer, nullable=False),
    Column("checkpoint_seconds", Double, nullable=False),  # running time up to the checkpoint
    Column("engines_lost", Integer, nullable=False),
    Column("error", Text),  # JSON
    Column("ended", Double),
    Column("worker", String(300)),  # the server that holds the job,
    Column("held_until", Double),  # and when another may take it over
)

losses = Table(
    "losses",
    metadata,
    _item("item"),
    Column("start", Integer, primary_key=True),
    Column("stop", Integer, nullable=False),
    Column("data", LargeBinary, nullable=False),  # little-endian float32
)

links = Table(
    "links",
    metadata,
    _item("id"),
    Column("salt", String(32), nullable=False),  # with the owner's token, it gives the secret again
    Column("secret_hash", String(64), nullable=False, unique=True),
    Column("title", Text, nullable=False),
    Column("capacity", Integer, nullable=False),
    Column("revoked", Boolean, nullable=False),
    Column("closed", Boolean, nullable=False),  # to hand-ins
    Column("instructions", Text),  # null: it is no lesson
)

people = Table(
    "people",
    metadata,
    Column("id", String(32), primary_key=True),
    Column("token_hash", String(64), nullable=False, unique=True),
)

members = Table(
    "members",
    metadata,
    Column("link", String(32), ForeignKey("links.id", ondelete="CASCADE"), primary_key=True),
    Column("person", String(32), ForeignKey("people.id", ondelete="CASCADE"), primary_key=True, index=True),
    Column("name", Text, nullable=False),
    Column("joined", Double, nullable=False),
    Column("removed", Boolean, nullable=False),
)

hand_ins = Table(
    "hand_ins",
    metadata,
    _item("id"),
    Column("link", String(32), ForeignKey("links.id", ondelete="CASCADE"), nullable=False),
    Column("person", String(32), nullable=False),
    Column("number", Integer, nullable=False),
    Column("summary", Text, nullable=False),  # JSON, with a version: what the owner's table shows
    UniqueConstraint("link", "person", "number"),
)

experiments = Table(
    "experiments",
    metadata,
    _item("id"),
    Column("name", Text, nullable=False),
    Column("details", Text, nullable=False),  # JSON, with a version that covers its rounds too
)

rounds = Table(
    "rounds",
    metadata,
    _item("item"),
    Column("number", Integer, primary_key=True),
    Column("summary", Text, nullable=False),  # JSON
)
