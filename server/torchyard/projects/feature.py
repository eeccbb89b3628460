"""Each person keeps their own projects, and can still reach them when no link admits them any longer."""

from functools import partial
from pathlib import Path

from torchyard.db.database import Database
from torchyard.db.files import FileFolder
from torchyard.http.features import Access, Feature
from torchyard.projects import file_routes, routes
from torchyard.projects.files import Files
from torchyard.projects.settings import ProjectSettings
from torchyard.projects.store import Projects
from torchyard.projects.stored import stored_kinds


def projects_feature(database: Database, data_dir: Path) -> Feature:
    folder, limits = FileFolder(data_dir), ProjectSettings()
    projects, files = Projects(database, folder, limits), Files(database, folder, limits)
    return Feature(
        api=[routes.router, file_routes.router],
        access={Access.MEMBER: "/api/v1/files", Access.ACCOUNT: "/api/v1/(projects(/.+)?|files/[^/]+)"},
        services=[projects, files],
        stored=stored_kinds(database, projects, files),
        tasks=[partial(folder.keep_sweeping, database)],
    )
