"""The runs that the page keeps of each project."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.create_table(
        "kept_runs",
        sa.Column("id", sa.String(32), nullable=False),
        sa.Column("person", sa.String(64), nullable=False),
        sa.Column("key", sa.String(80), nullable=False),
        sa.Column("run", sa.String(80), nullable=False),
        sa.Column("sequence", sa.BigInteger, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("tick", sa.Boolean),
        sa.Column("summary", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_kept_runs"),
        sa.UniqueConstraint("person", "key", "run", name="uq_kept_runs_person_key_run"),
        sa.ForeignKeyConstraint(["id"], ["items.id"], name="fk_kept_runs_id", ondelete="CASCADE"),
    )
    op.create_table(
        "deleted_runs",
        sa.Column("person", sa.String(64), nullable=False),
        sa.Column("key", sa.String(80), nullable=False),
        sa.Column("run", sa.String(80), nullable=False),
        sa.Column("time", sa.Double, nullable=False),
        sa.PrimaryKeyConstraint("person", "key", "run", name="pk_deleted_runs"),
    )
