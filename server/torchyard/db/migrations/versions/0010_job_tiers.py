"""A job keeps one tier. Those from before there was a compiler are flat."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.add_column("jobs", sa.Column("tier", sa.String(16)))
    op.add_column("jobs", sa.Column("origin", sa.String(64)))
    op.create_index("ix_jobs_origin", "jobs", ["origin"])
    op.execute("UPDATE jobs SET tier = 'flat'")
