"""The tables of projects. A project's `id` is its item's; `key` is the id that its person knows it by."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    String,
    Table,
    Text,
    UniqueConstraint,
)

from torchyard.db.tables import item_key, metadata

projects = Table(
    "projects",
    metadata,
    item_key("id"),
    Column("person", String(64), nullable=False),
    Column("key", String(80), nullable=False),
    Column("name", Text, nullable=False),
    Column("revision", String(32), nullable=False),  # random, so that none comes twice after a restore
    Column("saved", Double, nullable=False),
    Column("writer", String(80), nullable=False),
    Column("sequence", BigInteger, nullable=False),
    Column("version", Integer, nullable=False),
    UniqueConstraint("person", "key"),
)

versions = Table(
    "project_versions",
    metadata,
    item_key("item"),
    Column("number", Integer, primary_key=True),
    Column("started", Double, nullable=False),
    Column("saved", Double, nullable=False),
    Column("writer", String(80), nullable=False),
    Column("label", Text),
    Column("changed", Text, nullable=False),  # JSON: the paths that differ from the version before
    Column("manifest", LargeBinary, nullable=False),
)

contents = Table(
    "project_contents",  # of small files, once for all the versions that have them
    metadata,
    item_key("item"),
    Column("sha256", String(64), primary_key=True),
    Column("size", Integer, nullable=False),
    Column("since", Integer, nullable=False),  # the first version that has it
    Column("data", LargeBinary, nullable=False),
    Column("pieces", Text),  # in place of data: the hashes of the contents that it is made of, between spaces
)

deleted = Table(
    "deleted_projects",  # so that a browser's cache does not bring one back
    metadata,
    Column("person", String(64), primary_key=True),
    Column("key", String(80), primary_key=True),
    Column("time", Double, nullable=False),
)

file_uses = Table(
    "file_uses",
    metadata,
    item_key("file"),
    Column("key", String(80), primary_key=True),  # of a project, which may not have been saved yet
    Column("person", String(64), nullable=False),
    Column("path", Text, nullable=False),
    Column("state", String(16), nullable=False),
    Column("since", Double, nullable=False),
    Index("ix_file_uses_person_key", "person", "key"),
)

kept_runs = Table(
    "kept_runs",  # a run's lines and code are its item's blob
    metadata,
    item_key("id"),
    Column("person", String(64), nullable=False),
    Column("key", String(80), nullable=False),  # of a project, which may be an example that was never saved
    Column("run", String(80), nullable=False),
    Column("sequence", BigInteger, nullable=False),
    Column("name", Text, nullable=False),
    Column("tick", Boolean),
    Column("summary", LargeBinary, nullable=False),
    UniqueConstraint("person", "key", "run"),
)

deleted_runs = Table(
    "deleted_runs",  # so that a browser can tell these from those that a restored backup lacks
    metadata,
    Column("person", String(64), primary_key=True),
    Column("key", String(80), primary_key=True),
    Column("run", String(80), primary_key=True),
    Column("time", Double, nullable=False),
)
