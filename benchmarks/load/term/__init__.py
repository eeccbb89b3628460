"""A whole term of saves, runs and hand-ins, through crashes, a full disk, and a backup and restore.

The disk must be one that can be filled, so the term is played by a child process, in a mount namespace of its own.
"""

import json
import subprocess
import sys
import tempfile

from benchmarks.checks import BenchmarkError
from benchmarks.load.rig import Finding
from benchmarks.rig.processes import ROOT, started

# The second unshare gives up being root there, which PostgreSQL refuses.
_ON_A_SMALL_DISK = 'mount -t tmpfs -o size=2g none "$0" && exec unshare --map-user=1 --map-group=1 "$@"'


def play(database: str, students: int, weeks: int, seed: int) -> list[Finding]:
    with tempfile.TemporaryDirectory(prefix="term-", dir="/tmp") as disk:
        command = [sys.executable, "-m", "benchmarks.load.term", disk, database]
        command += map(str, (students, weeks, seed))
        namespace = ["unshare", "--map-root-user", "--mount", "sh", "-c", _ON_A_SMALL_DISK, disk]
        with started([*namespace, *command], stdout=subprocess.PIPE, cwd=ROOT) as child:
            report, _ = child.communicate()
    if child.returncode:
        raise BenchmarkError(f"The term on {database} could not be played to its end.")
    return [Finding(*row) for row in json.loads(report)]
