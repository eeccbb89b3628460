"""People, and their roles. What is stored belongs to the person who stored it."""

from collections import ChainMap
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal, Protocol

Role = Literal["owner", "member", "visitor"]
"""A member has come through a join link. A visitor is anyone else, on a public server."""

OWNER = "owner"
VISITOR_PREFIX = "visitor-"


@dataclass(frozen=True)
class Person:
    id: str

    @property
    def role(self) -> Role:
        if self.id == OWNER:
            return "owner"
        return "visitor" if self.id.startswith(VISITOR_PREFIX) else "member"

    @property
    def administers(self) -> bool:
        return self.role == "owner"

    def may_manage(self, maker: str) -> bool:
        return self.administers or self.id == maker


class Members(Protocol):
    """People who have been given tokens of their own."""

    async def identify(self, token: str) -> tuple[str, str | None] | None:
        """The token's person, and why they are no longer admitted, if so."""

    async def names(self, persons: Collection[str]) -> dict[str, str]: ...


class Directory:
    """Everyone but the owner and visitors. A feature that admits people adds itself to `sources`."""

    def __init__(self) -> None:
        self.sources: list[Members] = []

    async def identify(self, token: str) -> tuple[str, str | None] | None:
        return next(filter(None, [await source.identify(token) for source in self.sources]), None)

    async def names(self, persons: Collection[str]) -> dict[str, str]:
        return dict(ChainMap(*[await source.names(persons) for source in self.sources]))
