"""Members as people: their names, passwords and tokens. An account outlasts every link that admitted it.

A name with a password is one person on the whole server. A guest has no password, and is known only by a token.
Each sign-in has a token of its own. Tokens and reset links are kept only as hashes.
"""

import re
import secrets
import time
from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, delete, exists, insert, select, update

from torchyard.accounts.auth import hash_of
from torchyard.accounts.passwords import Passwords
from torchyard.classroom import names
from torchyard.classroom.tables import ADMITS, links, members, people, tokens
from torchyard.db import items
from torchyard.db.database import Database
from torchyard.http.problems import Problem

MAX_TOKENS = 100
"""For one person. A further sign-in ends the oldest."""
RESET_DAYS = 7

_TOKEN = re.compile("member-[A-Za-z0-9_-]{32}")
_IS_ADMITTED = exists().select_from(members.join(links)).where(members.c.person == people.c.id, ADMITS)

_REVOKED = "The server's owner has revoked your access. Your projects are still yours."
_DELETED = (
    "The server's owner has deleted the lesson or link that you joined. Your projects are still yours. "
    "To run them, open a new join link."
)


@dataclass(frozen=True)
class Account:
    id: str
    name: str
    name_key: str | None
    password_hash: str | None
    admitted: bool


def _accounts(connection: Connection, *conditions: ColumnElement[bool]) -> list[Account]:
    columns = people.c.id, people.c.name, people.c.name_key, people.c.password_hash, _IS_ADMITTED
    return [Account(*row) for row in connection.execute(select(*columns).where(*conditions))]


def _account(connection: Connection, *conditions: ColumnElement[bool]) -> Account | None:
    return next(iter(_accounts(connection, *conditions)), None)


def holder(connection: Connection, token: str) -> Account | None:
    holds = select(tokens.c.person).where(tokens.c.hash == hash_of(token)).scalar_subquery()
    return _account(connection, people.c.id == holds)


def with_password(connection: Connection, name: str) -> Account | None:
    return _account(connection, people.c.name_key == names.key(name), people.c.password_hash.is_not(None))


def add(connection: Connection, name: str) -> Account:
    """A guest, until they are given a password."""
    account = Account(secrets.token_hex(8), name, None, None, admitted=False)
    connection.execute(insert(people), {"id": account.id, "name": name})
    return account


def check_name_is_free(connection: Connection, name: str, claimant: Account | None) -> None:
    """Whoever joined before there were passwords has first claim to their name, while a link admits them."""
    key = names.key(name)
    others = _accounts(connection, people.c.name_key == key, people.c.id != (claimant.id if claimant else ""))
    advice = "add something to your name, such as an initial."
    if any(each.password_hash for each in others):
        raise Problem(409, "name-taken", f"Someone else has an account as {name}, so {advice}", field="name")
    if any(each.admitted for each in others) and (claimant is None or claimant.name_key != key):
        detail = (
            f"{name} has joined before, and has no password yet. If that is you, choose one in the browser that "
            f"you used then, or ask your teacher for a link that resets it. If you are another {name}, {advice}"
        )
        raise Problem(409, "name-taken", detail, field="name")


def set_password(connection: Connection, account: Account, name: str, hashed: str) -> None:
    """It also spends any link that would reset the password."""
    if account.password_hash is None:
        check_name_is_free(connection, name, account)
    values = {"name": name, "name_key": names.key(name), "password_hash": hashed, "reset_hash": None}
    connection.execute(update(people).where(people.c.id == account.id).values(values))


def new_token(connection: Connection, person: str) -> str:
    token = f"member-{secrets.token_urlsafe(24)}"
    newest = select(tokens.c.hash).where(tokens.c.person == person).order_by(tokens.c.created.desc())
    _end_tokens(connection, person, tokens.c.hash.not_in(newest.limit(MAX_TOKENS - 1)))
    connection.execute(insert(tokens), {"hash": hash_of(token), "person": person, "created": time.time()})
    return token


def check_unchanged(connection: Connection, account: Account) -> None:
    """A password is checked outside the transaction that acts on it."""
    if (
        connection.scalar(select(people.c.password_hash).where(people.c.id == account.id))
        != account.password_hash
    ):
        raise Problem(403, "wrong-password", "The password has just been changed.", field="password")


def _end_tokens(connection: Connection, person: str, *conditions: ColumnElement[bool]) -> None:
    connection.execute(delete(tokens).where(tokens.c.person == person, *conditions))


def _name_for_password(connection: Connection, account: Account, wanted: str | None) -> str:
    """Their own, unless that is taken. So nobody can type their name over that of whoever is signed in."""
    if account.password_hash is None:
        try:
            check_name_is_free(connection, account.name, account)
        except Problem:
            if wanted is None:
                raise
            return names.checked(wanted)
    return account.name


def _to_reset(connection: Connection, secret: str) -> Account:
    account = _account(
        connection, people.c.reset_hash == hash_of(secret), people.c.reset_expires > time.time()
    )
    if account is None:
        detail = (
            f"This link has been used or replaced, or is over {RESET_DAYS} days old. "
            "Sign in with your password, or ask your teacher for another link."
        )
        raise Problem(403, "no-such-reset", detail)
    return account


class Accounts:
    def __init__(self, database: Database) -> None:
        self._database = database
        self.passwords = Passwords()

    async def identify(self, token: str) -> tuple[str, str | None] | None:
        """The token's person, and why no link admits them, if none does."""

        def read(connection: Connection) -> tuple[str, str | None] | None:
            account = holder(connection, token)
            if account is None:
                return None
            if account.admitted:
                return account.id, None
            has_links = connection.scalar(select(exists().where(members.c.person == account.id)))
            return account.id, _REVOKED if has_links else _DELETED

        return await self._database.read(read) if _TOKEN.fullmatch(token) else None

    async def names(self, persons: Collection[str]) -> dict[str, str]:
        rows = await self._database.rows(select(people.c.id, people.c.name).where(people.c.id.in_(persons)))
        return {row.id: row.name for row in rows}

    async def get(self, person: str) -> Account:
        account = await self._database.read(lambda connection: _account(connection, people.c.id == person))
        if account is None:
            raise items.Gone("Nobody has that id.")
        return account

    async def all(self) -> list[Account]:
        return await self._database.read(_accounts)

    async def named(self, name: str) -> Account | None:
        """Whoever has that name and a password."""
        return await self._database.read(lambda connection: with_password(connection, name))

    async def live_tokens(self, hashes: Collection[str]) -> set[str]:
        rows = await self._database.rows(select(tokens.c.hash).where(tokens.c.hash.in_(hashes)))
        return {row.hash for row in rows}

    async def is_password(self, account: Account, password: str, address: str) -> bool:
        hashed = account.password_hash
        return hashed is not None and await self.passwords.matches(hashed, password, address)

    async def sign_in(self, name: str, password: str, address: str) -> tuple[Account, str]:
        async with self.passwords.turn(names.key(name)):
            account = await self.named(name)
            if account is None or not await self.is_password(account, password, address):
                detail = (
                    "That name and password do not match. If you are new here, open your join link. "
                    "If you have forgotten your password, ask your teacher for a link that resets it."
                )
                raise Problem(403, "wrong-password", detail, field="password")

            def write(connection: Connection) -> str:
                check_unchanged(connection, account)
                return new_token(connection, account.id)

            return account, await self._database.write(write)

    async def sign_out(self, token: str) -> None:
        await self._database.execute(delete(tokens).where(tokens.c.hash == hash_of(token)))

    async def change_password(
        self, person: str, token: str, *, present: str, password: str, name: str | None, address: str
    ) -> None:
        """Or chooses a first one. Their other tokens end."""
        account = await self.get(person)
        async with self.passwords.turn(names.key(account.name)):
            if account.password_hash and not await self.is_password(account, present, address):
                raise Problem(403, "wrong-password", "That is not your present password.", field="present")
            hashed = await self.passwords.hash(password)

            def write(connection: Connection) -> None:
                check_unchanged(connection, account)
                set_password(connection, account, _name_for_password(connection, account, name), hashed)
                _end_tokens(connection, person, tokens.c.hash != hash_of(token))

            await self._database.write(write)

    async def renew_token(self, person: str) -> str:
        """All their others end."""

        def write(connection: Connection) -> str:
            _end_tokens(connection, person)
            return new_token(connection, person)

        return await self._database.write(write)

    async def offer_reset(self, person: str) -> str:
        """The secret of a link that sets their password. It replaces any earlier one."""
        secret = secrets.token_urlsafe(24)
        values = {"reset_hash": hash_of(secret), "reset_expires": time.time() + RESET_DAYS * 24 * 3600}
        await self._database.execute(update(people).where(people.c.id == person).values(values))
        return secret

    async def to_reset(self, secret: str) -> Account:
        return await self._database.read(lambda connection: _to_reset(connection, secret))

    async def reset(self, secret: str, password: str, name: str | None) -> tuple[Account, str]:
        """Ends all their tokens, and gives a new one."""
        async with self.passwords.turn(names.key((await self.to_reset(secret)).name)):
            hashed = await self.passwords.hash(password)

            def write(connection: Connection) -> tuple[str, str]:
                account = _to_reset(connection, secret)
                set_password(connection, account, _name_for_password(connection, account, name), hashed)
                _end_tokens(connection, account.id)
                return account.id, new_token(connection, account.id)

            person, token = await self._database.write(write)
        return await self.get(person), token
