"""Installs a set of requirements, for a `pip` line or for a project."""

import sys
from collections.abc import Callable

from torchyard.wire.packages import MAX_REQUIREMENTS, Plan
from torchyard_client.installing.installer import InstallError, installer
from torchyard_client.installing.requirements import Requirements, too_many
from torchyard_client.installing.wheel_files import read_wheel_file


def fulfil(
    asked: Requirements, say: Callable[[str], object], *, origin: str = "", keep_installed: bool = False
) -> Plan:
    """Gives the plan that was carried out. Its warnings and errors are written to stderr, after `origin`."""
    plan = Plan(wheels=[], satisfied=[], warnings=[*asked.warnings], errors={**asked.errors})
    lines, files = [*asked.lines], []
    for path in asked.wheel_files:
        try:
            files.append(read_wheel_file(path))
            lines += [] if asked.options["no_deps"] else files[-1].requires
        except InstallError as error:
            plan["errors"][path.name] = str(error)
    if max(len(lines), len(asked.constraints)) > MAX_REQUIREMENTS:
        raise too_many()
    try:
        if lines:
            options = {**asked.options, "constraints": asked.constraints, "keep_installed": keep_installed}
            made = installer.plan(lines, for_import=False, **options)
            plan["wheels"], plan["satisfied"] = made["wheels"], made["satisfied"]
            plan["warnings"] += made["warnings"]
            plan["errors"] |= made["errors"]
        for line in plan["satisfied"]:
            say(f"Requirement already satisfied: {line}")
        fetched, plan["wheels"] = plan["wheels"], [*plan["wheels"], *(file.wheel for file in files)]
        if plan["wheels"] and not asked.is_dry_run:
            say(f"Installing collected packages: {', '.join(wheel['name'] for wheel in plan['wheels'])}")
            plan["warnings"] += installer.install(fetched)
            for file in files:
                plan["warnings"] += installer.unpack(file.wheel, file.path.read_bytes())
    finally:
        for warning in dict.fromkeys(plan["warnings"]):
            complain(f"WARNING: {origin}{warning}")
        for line, reason in plan["errors"].items():
            complain(f"ERROR: {origin}Cannot install {line[:200]}. {reason}")
    return plan


def listed(plan: Plan) -> str:
    return " ".join(f"{wheel['name']}-{wheel['version']}" for wheel in plan["wheels"])


def complain(text: str) -> None:
    sys.stdout.flush()
    print(text, file=sys.stderr, flush=True)
