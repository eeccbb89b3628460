"""The tables of jobs and their losses."""

from sqlalchemy import Column, Double, Integer, LargeBinary, String, Table, Text

from torchyard.db.tables import item_key, metadata

jobs = Table(
    "jobs",
    metadata,
    item_key("id"),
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
    Column("tier", String(16)),  # once it is decided
    Column("origin", String(64), index=True),  # a digest of what it starts from
)

losses = Table(
    "losses",
    metadata,
    item_key("item"),
    Column("start", Integer, primary_key=True),
    Column("stop", Integer, nullable=False),
    Column("data", LargeBinary, nullable=False),  # little-endian float32
)
