"""Who someone is when they open a join link.

With a password they are whoever has that name, whatever token they send. Without one they are their token's
person, or else a new guest.
"""

import time

from sqlalchemy import Connection, insert

from torchyard.classroom import accounts, names
from torchyard.classroom.accounts import Account, Accounts
from torchyard.classroom.links import Link, Links, Member, members_where
from torchyard.classroom.tables import members
from torchyard.db.database import Database
from torchyard.http.problems import Problem


class Joining:
    def __init__(self, database: Database, links: Links, people: Accounts) -> None:
        self._database, self._links, self._people = database, links, people

    async def without_password(self, secret: str, name: str, token: str) -> tuple[Member, str | None]:
        """Only a new guest is given a token."""

        def write(connection: Connection) -> tuple[Member, str | None]:
            link = self._links.find(connection, secret)
            if account := accounts.holder(connection, token):
                return _admit(
                    connection, link, account, account.name if account.password_hash else name
                ), None
            guest = accounts.add(connection, _name_in(connection, link, name, None))
            return _admit(connection, link, guest, guest.name), accounts.new_token(connection, guest.id)

        return await self._database.write(write)

    async def with_password(
        self, secret: str, name: str, password: str, token: str, address: str
    ) -> tuple[Member, str]:
        async with self._people.passwords.turn(names.key(name)):
            if account := await self._people.named(name):
                return await self._return(secret, account, password, address)
            return await self._register(secret, name, password, token)

    async def _return(self, secret: str, account: Account, password: str, address: str) -> tuple[Member, str]:
        if not await self._people.is_password(account, password, address):
            detail = (
                f"That is not the password of {account.name}. If you have forgotten it, ask your teacher for a "
                f"link that resets it. If you are another {account.name}, add something to your name, such as "
                "an initial."
            )
            raise Problem(403, "wrong-password", detail, field="password")

        def write(connection: Connection) -> tuple[Member, str]:
            accounts.check_unchanged(connection, account)
            member = _admit(connection, self._links.find(connection, secret), account, account.name)
            return member, accounts.new_token(connection, account.id)

        return await self._database.write(write)

    async def _register(self, secret: str, name: str, password: str, token: str) -> tuple[Member, str]:
        def check(connection: Connection) -> tuple[Link, Account | None]:
            link, account = self._links.find(connection, secret), _guest_named(connection, name, token)
            accounts.check_name_is_free(connection, name, account)
            _membership(connection, link, account)
            return link, account

        await self._database.read(check)  # a refusal costs no hash
        hashed = await self._people.passwords.hash(password)

        def write(connection: Connection) -> tuple[Member, str]:
            link, guest = check(connection)
            account = guest or accounts.add(connection, name)
            accounts.set_password(connection, account, name, hashed)
            return _admit(connection, link, account, name), accounts.new_token(connection, account.id)

        return await self._database.write(write)


def _guest_named(connection: Connection, name: str, token: str) -> Account | None:
    """The token's person, if they have no password yet and that is their own name."""
    account = accounts.holder(connection, token)
    if account is None or account.password_hash is not None:
        return None
    own = [account.name, *(each.name for each in members_where(connection, members.c.person == account.id))]
    return account if names.key(name) in map(names.key, own) else None


def _membership(connection: Connection, link: Link, account: Account | None) -> Member | None:
    """Raises unless they have one, or may have one."""
    if account and (
        found := members_where(connection, members.c.link == link.id, members.c.person == account.id)
    ):
        if found[0].removed:
            detail = f"The server's owner has removed you from “{link.title}”. Ask them to let you back in."
            raise Problem(403, "removed", detail)
        return found[0]
    if link.joined >= link.capacity:
        detail = f"This link is full: it admits {link.capacity}. Ask whoever gave it to you to raise that."
        raise Problem(403, "link-full", detail)
    return None


def _admit(connection: Connection, link: Link, account: Account, name: str) -> Member:
    if known := _membership(connection, link, account):
        return known
    member = Member(link.id, account.id, _name_in(connection, link, name, account.id), time.time(), False)
    connection.execute(insert(members), vars(member))
    return member


def _name_in(connection: Connection, link: Link, name: str, person: str | None) -> str:
    """One that tells them apart from the link's other members, and from any account that is not theirs."""
    present = {names.key(each.name) for each in members_where(connection, members.c.link == link.id)}

    def is_taken(key: str) -> bool:
        other = accounts.with_password(connection, key)
        return key in present or (other is not None and other.id != person)

    return names.numbered(name, is_taken)
