"""Anyone may try a join link, its members do its lesson, and the owner manages both."""

from fastapi import APIRouter

from torchyard.accounts.people import Directory
from torchyard.assets.pages import READ
from torchyard.assets.routes import page
from torchyard.classroom import account_routes, join_routes, link_routes, routes
from torchyard.classroom.accounts import Accounts
from torchyard.classroom.joining import Joining
from torchyard.classroom.links import Links
from torchyard.classroom.revocation import Revocation
from torchyard.classroom.settings import ClassroomSettings
from torchyard.classroom.store import Lessons
from torchyard.classroom.stored import STORED_KINDS
from torchyard.db.database import Database
from torchyard.http.features import Access, Feature
from torchyard.runs.registry import Runs


def classroom_feature(database: Database, runs: Runs, directory: Directory, owner_token: str) -> Feature:
    limits = ClassroomSettings()
    links = Links(database, limits, owner_token)
    accounts = Accounts(database)
    revocation = Revocation(links, accounts, runs)
    directory.sources.append(accounts)
    runs.checks.append(revocation.check)
    pages = APIRouter(include_in_schema=False)
    pages.add_api_route("/class", page, methods=READ)
    return Feature(
        api=[join_routes.router, account_routes.router, link_routes.router, routes.router],
        pages=[pages],
        access={
            Access.MEMBER: "/api/v1/lessons/[^/]+/(exercise|hand-in)",
            Access.ACCOUNT: "/api/v1/(account|password|sign-out)",
            Access.RUNNER: "/api/v1/me",
            Access.OPEN: "/class|/api/v1/(invitation|join|sign-in|reset(/person)?)",
        },
        stored=STORED_KINDS,
        services=[links, accounts, revocation, Joining(database, links, accounts), Lessons(database, limits)],
        tasks=[revocation.keep_ending_runs],
    )
