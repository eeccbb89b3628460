"""What takes the room."""

from typing import Annotated

from fastapi import APIRouter, Path, Query

from torchyard.accounts.auth import Caller
from torchyard.accounts.people import Directory
from torchyard.http.features import Injected
from torchyard.http.problems import Problem
from torchyard.storage.bodies import PersonStorage, WholeStorage
from torchyard.storage.inventory import Inventory

router = APIRouter(prefix="/storage", tags=["storage"])

_ID = "^[A-Za-z0-9_-]{1,64}$"


@router.get("")
async def get_storage(
    inventory: Injected[Inventory],
    caller: Caller,
    person: Annotated[str | None, Query(pattern=_ID, description="For the owner: whose items.")] = None,
    kind: Annotated[str | None, Query(pattern="^[a-z -]{1,16}$")] = None,
    offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
    limit: Annotated[int, Query(ge=1, le=200)] = 50,
) -> PersonStorage:
    """What you keep, by kind and by item, largest first."""
    if not caller.may_manage(person := person or caller.id):
        raise Problem(403, "owner-only", "Only the server's owner may see what another person keeps.")
    return await inventory.of_person(person, caller.id, kind, offset, limit)


@router.get("/all")
async def get_whole_storage(inventory: Injected[Inventory], directory: Injected[Directory]) -> WholeStorage:
    """The whole store by kind and by person, largest first, and the disk's free space."""
    whole = await inventory.whole()
    names = await directory.names([person.id for person in whole.people])
    for person in whole.people:
        person.name = names.get(person.id)
    return whole


@router.delete("/items/{item}", status_code=204)
async def delete_item(
    item: Annotated[str, Path(pattern=_ID)], inventory: Injected[Inventory], caller: Caller
) -> None:
    """Delete one for good, as its own route would."""
    await inventory.remove(item, caller)
