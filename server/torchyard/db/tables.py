"""The tables that all features share. A change to these, or to a feature's, needs a migration.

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
    Index,
    Integer,
    LargeBinary,
    MetaData,
    String,
    Table,
    UniqueConstraint,
    false,
)

REVISION = "0011"
"""The last migration."""

metadata = MetaData(
    naming_convention={
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "pk": "pk_%(table_name)s",
    }
)


def item_key(name: str) -> Column[str]:
    """For a row that goes when its item does."""
    return Column(name, String(32), ForeignKey("items.id", ondelete="CASCADE"), primary_key=True)


items = Table(
    "items",
    metadata,
    Column("id", String(32), primary_key=True),
    Column("kind", String(16), nullable=False),
    Column("person", String(64), nullable=False),
    Column("created", Double, nullable=False),
    Column("expires", Double, index=True),  # null: never
    Column("pinned", Boolean, nullable=False, server_default=false()),  # no term applies to it
    Column("size", BigInteger, nullable=False),
    Column("idempotency_key", String(255)),
    Column("fingerprint", String(64)),  # of the request that carried the key
    UniqueConstraint("person", "idempotency_key"),
    Index("ix_items_person_created", "person", "created"),
)

terms = Table(
    "terms",  # how long each kind is kept, where the server's owner has set that
    metadata,
    Column("kind", String(16), primary_key=True),
    Column("seconds", Double, nullable=False),
)

EVERYONE = ""

# Only triggers on `items` write here, so no statement can put the two out of step.
totals = Table(
    "totals",
    metadata,
    Column("person", String(64), primary_key=True),  # or EVERYONE
    Column("kind", String(16), primary_key=True),
    Column("size", BigInteger, nullable=False),
    Column("count", BigInteger, nullable=False),
)

blobs = Table(
    "blobs",
    metadata,
    item_key("item"),
    Column("name", String(32), primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("data", LargeBinary, nullable=False),
)

hashes = Table(
    "hashes",  # the large files that lie in the data folder
    metadata,
    Column("sha256", String(64), primary_key=True),
)

files = Table(
    "files",  # each person's claim on one of those
    metadata,
    item_key("id"),
    Column("sha256", String(64), nullable=False),
    Column("person", String(64), nullable=False),
    Column("size", BigInteger, nullable=False),
    UniqueConstraint("sha256", "person"),
)
