"""What the storage routes give. Sizes are in bytes."""

from datetime import datetime

from pydantic import BaseModel, Field


class KindUse(BaseModel):
    kind: str
    title: str
    size: int
    count: int


class StoredItem(BaseModel):
    id: str
    kind: str
    name: str
    note: str
    key: str | None = Field(description="A project's id, or a large file's SHA-256.")
    size: int
    created: datetime
    deletable: bool


class PersonStorage(BaseModel):
    used: int = Field(description="What counts toward the limit.")
    limit: int | None = Field(description="Null for the server's owner.")
    kinds: list[KindUse]
    items: list[StoredItem]


class PersonUse(BaseModel):
    id: str
    name: str | None
    size: int
    kinds: list[KindUse]


class DiskUse(BaseModel):
    size: int
    free: int
    reserve: int = Field(description="The part that only code and hand-ins may use.")


class WholeStorage(BaseModel):
    used: int
    limit: int
    disk: DiskUse = Field(description="That of the data folder.")
    kinds: list[KindUse]
    people: list[PersonUse]
