"""The limits on projects and their files."""

from torchyard.accounts.settings import StoreSettings
from torchyard.settings import MIB
from torchyard.variables import Count, Size

SMALL_FILE_BYTES = 2 * MIB
"""A file up to this size is saved with its project, in the database. Any other is large."""
SMALL_FILES_BYTES = 100 * MIB
"""Of one project, together."""
MAX_FILE_BYTES = 2048 * MIB
RUNS_A_PROJECT = 200
RUN_BYTES = 32 * MIB


class ProjectSettings(StoreSettings):
    projects_a_person: Count = 2000
    saves_a_minute: Count = 1200
    history_files_bytes: Size = 2048 * MIB
