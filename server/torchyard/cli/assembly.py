"""Opens the store, and puts the services and the routes together. Slow to import, as PyTorch is."""

import uvicorn

from torchyard.accounts.events import Events
from torchyard.accounts.people import Person
from torchyard.accounts.uploads import Uploads
from torchyard.api.rates import Rate
from torchyard.api.services import Services
from torchyard.app import create_app
from torchyard.assets.build import Build
from torchyard.classroom.links import Links
from torchyard.classroom.store import Lessons
from torchyard.datasets.standard import StandardSets
from torchyard.datasets.store import Datasets, datasets_folder
from torchyard.db.database import Database
from torchyard.federated.experiments import Experiments
from torchyard.federated.store import ExperimentStore
from torchyard.jobs.runner import Jobs
from torchyard.jobs.store import JobStore
from torchyard.packages.store import Packages
from torchyard.pool.base import Pool
from torchyard.runs.registry import Runs
from torchyard.runs.sockets import FloodproofSocket
from torchyard.settings import Settings
from torchyard.shares.store import Shares
from torchyard.wire.frames import MAX_FRAME_BYTES


def open_services(settings: Settings, build: Build, pool: Pool) -> Services:
    """Waits for the database."""
    limits = settings.limits
    database = Database(settings.database_url, settings.data_dir)
    runs = Runs(pool)
    runs.profile_of = lambda person: Person(person).profile
    return Services(
        build=build,
        pool=pool,
        runs=runs,
        jobs=Jobs(JobStore(database, limits), runs, limits),
        packages=Packages(settings.data_dir, settings.package_mirror),
        standard_sets=StandardSets(Datasets(datasets_folder(settings.data_dir)), settings.dataset_mirror),
        limits=limits,
        database=database,
        shares=Shares(database, limits),
        share_rate=Rate(limits.shares_a_minute, "shares", "TORCHYARD_SHARES_A_MINUTE"),
        job_rate=Rate(limits.jobs_a_minute, "jobs", "TORCHYARD_JOBS_A_MINUTE"),
        uploads=Uploads(),
        experiments=Experiments(ExperimentStore(database, limits), runs),
        experiment_rate=Rate(
            limits.experiment_requests_a_minute,
            "requests to experiments",
            "TORCHYARD_EXPERIMENT_REQUESTS_A_MINUTE",
        ),
        settings=settings,
        links=Links(database, limits, settings.token),
        lessons=Lessons(database, limits),
        join_rate=Rate(limits.joins_a_minute, "tries of a join link", "TORCHYARD_JOINS_A_MINUTE"),
        hand_in_rate=Rate(limits.hand_ins_a_minute, "hand-ins", "TORCHYARD_HAND_INS_A_MINUTE"),
        events=Events(runs, settings.log_file),
    )


def configure(settings: Settings, services: Services) -> uvicorn.Config:
    return uvicorn.Config(
        create_app(settings, services),
        lifespan="off",
        log_config=None,
        access_log=False,
        server_header=False,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=3,
        ws=FloodproofSocket,
        ws_max_size=MAX_FRAME_BYTES,
        ws_per_message_deflate=False,  # tensors hardly compress, and it would run on the event loop
        ws_ping_timeout=60,
    )
