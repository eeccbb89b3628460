"""Federated experiments, and their finished rounds."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "experiments",
        sa.Column("id", sa.String(32), nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("details", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_experiments"),
        sa.ForeignKeyConstraint(["id"], ["items.id"], name="fk_experiments_id", ondelete="CASCADE"),
    )
    op.create_table(
        "rounds",
        sa.Column("item", sa.String(32), nullable=False),
        sa.Column("number", sa.Integer, nullable=False),
        sa.Column("summary", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("item", "number", name="pk_rounds"),
        sa.ForeignKeyConstraint(["item"], ["items.id"], name="fk_rounds_item", ondelete="CASCADE"),
    )
