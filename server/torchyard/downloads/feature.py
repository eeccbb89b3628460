"""Whoever may run here may download through the server. Only the owner decides from where."""

from torchyard.db.database import Database
from torchyard.downloads import github, routes, script_routes
from torchyard.downloads.hosts import Hosts
from torchyard.downloads.scripts import Scripts
from torchyard.downloads.unpacking import Unpacker
from torchyard.fetching.fetcher import Fetcher
from torchyard.http.features import Access, Feature
from torchyard.runs.feature import RUN_PATH
from torchyard.runs.registry import Runs


def downloads_feature(database: Database, runs: Runs, fetcher: Fetcher) -> Feature:
    hosts = Hosts(database, fetcher)
    unpacker = Unpacker(fetcher.cache, fetcher.settings.download_bytes)
    runs.script_folders.append("downloads")
    return Feature(
        api=[routes.router, script_routes.router, github.router],
        pages=[github.pages],
        access={
            Access.RUNNER: "/api/v1/(downloads|github|runs/[^/]+/download-permit)",
            Access.OPEN: "/(github|gist)/.+",
            Access.SANDBOX: f"{RUN_PATH}/downloads/.+",
        },
        services=[fetcher, hosts, Scripts(runs, fetcher, hosts), unpacker],
        tasks=[hosts.maintain],
    )
