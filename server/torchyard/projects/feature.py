"""Each person keeps their own projects, and can still reach them when no link admits them any longer."""

from functools import partial
from pathlib import Path

from torchyard.db.database import Database
from torchyard.db.files import FileFolder
from torchyard.http.features import Access, Feature
from torchyard.projects import exports, file_routes, kept_run_routes, routes, run_routes
from torchyard.projects.files import Files
from torchyard.projects.grants import Grants
from torchyard.projects.kept_runs import KeptRuns
from torchyard.projects.settings import ProjectSettings
from torchyard.projects.store import Projects
from torchyard.projects.stored import stored_kinds
from torchyard.runs.feature import RUN_PATH
from torchyard.runs.registry import Runs
from torchyard.wire.stored import PROJECT


def projects_feature(database: Database, data_dir: Path, runs: Runs) -> Feature:
    folder, limits = FileFolder(data_dir), ProjectSettings()
    projects, files = Projects(database, folder, limits), Files(database, folder, limits)
    grants, kept_runs = Grants(runs), KeptRuns(database, limits)

    async def find_for_run(run_id: str, sha256: str) -> Path:
        grant = grants.of_run(run_id)
        grant.check_readable(sha256)
        return await files.find(grant.person, sha256)

    runs.files.finders[PROJECT] = find_for_run
    runs.script_folders.append("files")
    return Feature(
        api=[routes.router, kept_run_routes.router, file_routes.router, run_routes.router, exports.router],
        access={
            Access.MEMBER: f"/api/v1/files|{RUN_PATH}/files",
            Access.ACCOUNT: "/api/v1/(projects(/.+)?|files/[^/]+(/export)?)",
            Access.OPEN: "/api/v1/exports/[^/]+",
            Access.SANDBOX: f"{RUN_PATH}/files/[^/]+",
        },
        services=[projects, files, kept_runs, grants, exports.Exports()],
        stored=stored_kinds(database, projects, files, kept_runs),
        tasks=[partial(folder.keep_sweeping, database)],
    )
