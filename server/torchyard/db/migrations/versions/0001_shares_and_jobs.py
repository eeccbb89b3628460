"""Shares and jobs."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def _hang_from_item(table: str, key: list[str], *columns: sa.schema.SchemaItem) -> None:
    op.create_table(
        table,
        sa.Column(key[0], sa.String(32), nullable=False),
        *columns,
        sa.PrimaryKeyConstraint(*key, name=f"pk_{table}"),
        sa.ForeignKeyConstraint([key[0]], ["items.id"], name=f"fk_{table}_{key[0]}", ondelete="CASCADE"),
    )


def upgrade() -> None:
    op.create_table(
        "items",
        sa.Column("id", sa.String(32), nullable=False),
        sa.Column("kind", sa.String(16), nullable=False),
        sa.Column("person", sa.String(64), nullable=False),
        sa.Column("created", sa.Double, nullable=False),
        sa.Column("expires", sa.Double),
        sa.Column("size", sa.BigInteger, nullable=False),
        sa.Column("idempotency_key", sa.String(255)),
        sa.Column("fingerprint", sa.String(64)),
        sa.PrimaryKeyConstraint("id", name="pk_items"),
        sa.UniqueConstraint("person", "idempotency_key", name="uq_items_person_idempotency_key"),
    )
    op.create_index("ix_items_person", "items", ["person"])
    op.create_index("ix_items_expires", "items", ["expires"])
    _hang_from_item(
        "blobs",
        ["item", "name", "position"],
        sa.Column("name", sa.String(32), nullable=False),
        sa.Column("position", sa.Integer, nullable=False),
        sa.Column("data", sa.LargeBinary, nullable=False),
    )
    _hang_from_item(
        "shares",
        ["id"],
        sa.Column("secret_hash", sa.String(64), nullable=False),
        sa.Column("title", sa.Text, nullable=False),
        sa.Column("details", sa.Text, nullable=False),
    )
    counts = ("steps", "step", "loss_count", "checkpoint_step", "checkpoint_loss_count", "engines_lost")
    _hang_from_item(
        "jobs",
        ["id"],
        sa.Column("title", sa.Text, nullable=False),
        sa.Column("state", sa.String(16), nullable=False),
        *(sa.Column(name, sa.Integer, nullable=False) for name in counts),
        sa.Column("last_loss", sa.LargeBinary),
        sa.Column("checkpoint_seconds", sa.Double, nullable=False),
        sa.Column("error", sa.Text),
        sa.Column("ended", sa.Double),
        sa.Column("worker", sa.String(300)),
        sa.Column("held_until", sa.Double),
    )
    op.create_index("ix_jobs_state", "jobs", ["state"])
    _hang_from_item(
        "losses",
        ["item", "start"],
        sa.Column("start", sa.Integer, nullable=False),
        sa.Column("stop", sa.Integer, nullable=False),
        sa.Column("data", sa.LargeBinary, nullable=False),
    )
