"""Members submit jobs, which queue for seats among the runs."""

from functools import partial

from torchyard.db.database import Database
from torchyard.http.features import Access, Feature
from torchyard.http.stored import StoredKind, named_by
from torchyard.jobs import routes
from torchyard.jobs.problems import invalid_program
from torchyard.jobs.runner import Jobs
from torchyard.jobs.settings import JobSettings
from torchyard.jobs.store import JobStore
from torchyard.jobs.tables import jobs as table
from torchyard.runs.registry import Runs
from torchyard.wire.program import ProgramError


def jobs_feature(database: Database, runs: Runs) -> Feature:
    limits = JobSettings()
    jobs = Jobs(JobStore(database, limits), runs, limits)
    jobs.store.apply_term()
    runs.job_sources.append(jobs.unfinished)
    return Feature(
        api=[routes.router],
        access={Access.MEMBER: "/api/v1/(submit|jobs(/.+)?)"},
        services=[jobs],
        stored={
            "job": StoredKind("Jobs", named_by(table.c.id, table.c.title), partial(jobs.cancel, forget=True))
        },
        errors={ProgramError: invalid_program},
        tasks=[jobs.maintain],
        on_shutdown=[jobs.close],  # they go on after a restart, so they need no time to finish
    )
