"""Projects, their histories, and large files."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def _of_item(table: str, column: str) -> sa.ForeignKeyConstraint:
    return sa.ForeignKeyConstraint([column], ["items.id"], name=f"fk_{table}_{column}", ondelete="CASCADE")


def upgrade() -> None:
    op.create_table(
        "hashes",
        sa.Column("sha256", sa.String(64), nullable=False),
        sa.PrimaryKeyConstraint("sha256", name="pk_hashes"),
    )
    op.create_table(
        "files",
        sa.Column("id", sa.String(32), nullable=False),
        sa.Column("sha256", sa.String(64), nullable=False),
        sa.Column("person", sa.String(64), nullable=False),
        sa.Column("size", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_files"),
        sa.UniqueConstraint("sha256", "person", name="uq_files_sha256_person"),
        _of_item("files", "id"),
    )
    op.create_table(
        "file_uses",
        sa.Column("file", sa.String(32), nullable=False),
        sa.Column("key", sa.String(80), nullable=False),
        sa.Column("person", sa.String(64), nullable=False),
        sa.Column("path", sa.Text, nullable=False),
        sa.Column("state", sa.String(16), nullable=False),
        sa.Column("since", sa.Double, nullable=False),
        sa.PrimaryKeyConstraint("file", "key", name="pk_file_uses"),
        _of_item("file_uses", "file"),
    )
    op.create_index("ix_file_uses_person_key", "file_uses", ["person", "key"])
    op.create_table(
        "projects",
        sa.Column("id", sa.String(32), nullable=False),
        sa.Column("person", sa.String(64), nullable=False),
        sa.Column("key", sa.String(80), nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("revision", sa.String(32), nullable=False),
        sa.Column("saved", sa.Double, nullable=False),
        sa.Column("writer", sa.String(80), nullable=False),
        sa.Column("sequence", sa.BigInteger, nullable=False),
        sa.Column("version", sa.Integer, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_projects"),
        sa.UniqueConstraint("person", "key", name="uq_projects_person_key"),
        _of_item("projects", "id"),
    )
    op.create_table(
        "project_versions",
        sa.Column("item", sa.String(32), nullable=False),
        sa.Column("number", sa.Integer, nullable=False),
        sa.Column("started", sa.Double, nullable=False),
        sa.Column("saved", sa.Double, nullable=False),
        sa.Column("writer", sa.String(80), nullable=False),
        sa.Column("label", sa.Text),
        sa.Column("changed", sa.Text, nullable=False),
        sa.Column("manifest", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("item", "number", name="pk_project_versions"),
        _of_item("project_versions", "item"),
    )
    op.create_table(
        "project_contents",
        sa.Column("item", sa.String(32), nullable=False),
        sa.Column("sha256", sa.String(64), nullable=False),
        sa.Column("size", sa.Integer, nullable=False),
        sa.Column("since", sa.Integer, nullable=False),
        sa.Column("data", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("item", "sha256", name="pk_project_contents"),
        _of_item("project_contents", "item"),
    )
    op.create_table(
        "deleted_projects",
        sa.Column("person", sa.String(64), nullable=False),
        sa.Column("key", sa.String(80), nullable=False),
        sa.Column("time", sa.Double, nullable=False),
        sa.PrimaryKeyConstraint("person", "key", name="pk_deleted_projects"),
    )
