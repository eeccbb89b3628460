"""What a feature brings to the application, and how a route asks for the things that it needs."""

import enum
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, TypeVar, cast

from fastapi import APIRouter, Depends
from starlette.requests import HTTPConnection

from torchyard.http.handlers import Conversions
from torchyard.http.stored import StoredKind

T = TypeVar("T")


class Access(enum.Enum):
    """Who may ask for a path. Where patterns overlap, the one that is last here holds."""

    OWNER = enum.auto()
    MEMBER = enum.auto()
    """The route goes on to check whose thing is asked for."""
    ACCOUNT = enum.auto()
    """Also a member whom no link admits any longer. Their own work stays theirs."""
    RUNNER = enum.auto()
    """Members, and on a public server anyone."""
    OPEN = enum.auto()
    SANDBOX = enum.auto()
    """Also open to the sandbox, whose origin is `null`. A run's routes go on to check its ticket."""


@dataclass(frozen=True)
class Feature:
    api: Sequence[APIRouter] = ()
    """Under /api/v1."""
    pages: Sequence[APIRouter] = ()
    access: Mapping[Access, str] = field(default_factory=dict)
    """Patterns of the paths that others than the owner may ask for."""
    services: Sequence[object] = ()
    """What routes get as `Injected[ItsClass]`."""
    stored: Mapping[str, StoredKind] = field(default_factory=dict)
    """The kinds of items that it stores."""
    errors: Conversions = field(default_factory=dict)
    tasks: Sequence[Callable[[], Awaitable[None]]] = ()
    """Each runs until the server stops."""
    on_shutdown: Sequence[Callable[[], Awaitable[None]]] = ()

    def service(self, kind: type[T]) -> T:
        return next(each for each in self.services if isinstance(each, kind))


def access_lookup(features: Sequence[Feature]) -> Callable[[str], Access]:
    """Gives the function from a path to who may ask for it."""
    paths = {
        access: re.compile("|".join(patterns))
        for access in reversed(Access)
        if (patterns := [each.access[access] for each in features if access in each.access])
    }
    return lambda path: next((access for access in paths if paths[access].fullmatch(path)), Access.OWNER)


def service(connection: HTTPConnection, kind: type[T]) -> T:
    return cast(T, connection.app.state.services[kind])


if TYPE_CHECKING:
    Injected = Annotated[T, ...]
else:

    class Injected:
        """As the type of a route's parameter, `Injected[Runs]` gives the application's `Runs`."""

        def __class_getitem__(cls, kind):
            async def find(connection: HTTPConnection):
                return service(connection, kind)

            return Annotated[kind, Depends(find)]
