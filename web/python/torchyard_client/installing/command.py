"""The `pip` command: install, uninstall, list, freeze and show."""

import json
import sys
from collections.abc import Callable
from pathlib import Path

from torchyard_client.installing.fulfilling import complain, fulfil, listed
from torchyard_client.installing.installer import InstallError, in_browser, installer, is_fixed
from torchyard_client.installing.requirements import Requirements
from torchyard_client.installing.site import canonical, distributions, name_in

_USAGE = """Torchyard's pip installs wheels for this run.

  pip install [-q] [-U] [--pre] [--no-deps] [--dry-run] [-r FILE] [-c FILE] REQUIREMENT ...
  pip uninstall NAME ...
  pip list [--format=columns|freeze|json]
  pip freeze
  pip show NAME ..."""
_SHOWN = ("Name", "Version", "Summary", "Home-page", "Author", "Author-email", "License")


def pip(arguments: list[str]) -> int:
    """Does what `pip ARGUMENTS` would, prints as it goes, and returns the status."""
    name = next((each for each in arguments if not each.startswith("-")), None)
    rest = list(arguments)
    if name is None and {"-V", "--version"} & set(rest):
        print("pip of Torchyard (python {}.{})".format(*sys.version_info))
        return 0
    if name in (None, "help") or {"-h", "--help"} & set(rest):
        print(_USAGE)
        return 0
    try:
        if name not in _COMMANDS:
            raise InstallError(f"Torchyard's pip has no command {name!r}. It has {', '.join(_COMMANDS)}.")
        rest.remove(name)
        return _COMMANDS[name](rest)
    except InstallError as error:
        complain(f"ERROR: {error}")
        return 1


def _read(arguments: list[str]) -> tuple[Requirements, Callable[[str], None]]:
    asked = Requirements()
    asked.add_arguments(arguments, Path())
    if not asked.is_given:
        raise InstallError("Name at least one package, or a file of requirements after -r.")
    return asked, lambda line: None if asked.is_quiet else print(line, flush=True)


def _install(arguments: list[str]) -> int:
    asked, say = _read(arguments)
    plan = fulfil(asked, say)
    if plan["wheels"]:
        say(f"{'Would install' if asked.is_dry_run else 'Successfully installed'} {listed(plan)}")
    return 1 if plan["errors"] else 0


def _uninstall(arguments: list[str]) -> int:
    asked, say = _read(arguments)
    installed = distributions()
    for name in map(name_in, asked.lines):
        if name not in installed:
            complain(f"WARNING: Skipping {name} as it is not installed.")
        elif is_fixed(name, installed[name]):
            complain(f"WARNING: {name} stays, since Torchyard needs it.")
        elif name not in installer.site.files:
            complain(f"WARNING: {name} stays, since this run did not install it.")
        else:
            version, is_imported = installed[name].version, installer.site.is_imported(name)
            installer.site.remove(name)
            say(f"Successfully uninstalled {name}-{version}")
            if is_imported:
                complain(f"WARNING: {name} is already imported, and its modules stay loaded.")
    return 0


def _versions() -> dict[str, str]:
    installed = distributions()
    versions = {name: version for name, version in installer.on_import().items() if name not in installed}
    versions |= {each.name: each.version for each in installed.values()}
    return dict(sorted(versions.items(), key=lambda each: canonical(each[0])))


def _list(arguments: list[str]) -> int:
    form = " ".join(arguments).replace("=", " ").removeprefix("--format ")
    if form == "freeze":
        return _freeze([])
    if form == "json":
        print(json.dumps([{"name": name, "version": version} for name, version in _versions().items()]))
        return 0
    if form not in ("", "columns"):
        raise InstallError("Torchyard's `pip list` takes only --format, with columns, freeze or json.")
    rows = [("Package", "Version"), *_versions().items()]
    widths = [max(len(row[column]) for row in rows) for column in (0, 1)]
    rows.insert(1, ("-" * widths[0], "-" * widths[1]))
    print("\n".join(f"{name:<{widths[0]}} {version}" for name, version in rows))
    if in_browser():
        complain("Others, such as pandas and transformers, are installed as they are imported.")
    return 0


def _freeze(arguments: list[str]) -> int:
    if set(arguments) - {"--all", "-l", "--local", "-q"}:
        raise InstallError("Torchyard's `pip freeze` takes no options.")
    print("\n".join(f"{name}=={version}" for name, version in _versions().items()))
    return 0


def _show(arguments: list[str]) -> int:
    import importlib.metadata

    records, missing = [], []
    for name in map(name_in, _read(arguments)[0].lines):
        try:
            found = importlib.metadata.distribution(name)
        except (importlib.metadata.PackageNotFoundError, ValueError):
            missing.append(name)
            continue
        users = [other for other, each in distributions().items() if name in _needs(each.requires)]
        fields = {field: found.metadata.get_all(field, [""])[0].partition("\n")[0] for field in _SHOWN}
        fields |= {"Location": str(found.locate_file("")), "Requires": ", ".join(_needs(found.requires))}
        fields["Required-by"] = ", ".join(sorted(users))
        records.append("\n".join(f"{field}: {value}" for field, value in fields.items()))
    if missing:
        complain(f"WARNING: Package(s) not found: {', '.join(missing)}")
    if records:
        print("\n---\n".join(records))
    return 0 if records else 1


def _needs(requires: list[str] | None) -> list[str]:
    """Leaves out those that depend on a marker, which only the server evaluates."""
    return sorted({name_in(line) for line in requires or () if ";" not in line})


_COMMANDS = {"install": _install, "uninstall": _uninstall, "list": _list, "freeze": _freeze, "show": _show}
