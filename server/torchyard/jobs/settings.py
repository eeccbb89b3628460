"""The limits on jobs."""

from pydantic import Field

from torchyard.accounts.settings import StoreSettings
from torchyard.settings import MIB
from torchyard.variables import Count, Days, Seconds, Size


class JobSettings(StoreSettings):
    job_bytes: Size = 256 * MIB
    job_seconds: Seconds = 3600
    job_kept_seconds: Days | None = Field(default=None, alias="JOB_DAYS")
    jobs_kept: Count | None = None
    jobs_a_minute: Count = 300
    running_jobs: Count = 2
    unfinished_jobs: Count = 16
    person_jobs: Count = 2
    job_engines: Count = 4
    checkpoint_seconds: Seconds = 5
