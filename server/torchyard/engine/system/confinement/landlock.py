"""Landlock: everything in the file system is denied, except beneath the given paths."""

import os
import struct
from collections.abc import Iterable
from pathlib import Path

from torchyard.engine.system.confinement.kernel import PR_SET_NO_NEW_PRIVS, Unavailable, prctl, syscall

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_ASK_VERSION = 1
_RULE_PATH_BENEATH = 1
_O_PATH = 0o10000000

_EXECUTE = 1 << 0
_WRITE_FILE = 1 << 1
_READ_FILE = 1 << 2
_READ_DIR = 1 << 3
_REMOVE_DIR = 1 << 4
_REMOVE_FILE = 1 << 5
_MAKE_DIR = 1 << 7
_MAKE_FILE = 1 << 8
_REFER = 1 << 13
_TRUNCATE = 1 << 14
_IOCTL_DEVICE = 1 << 15

_FILE_RIGHTS_BY_VERSION = {1: 13, 2: 14, 3: 15, 4: 15, 5: 16}
_TCP_BIND_AND_CONNECT = 0b11  # from version 4
_ABSTRACT_SOCKETS_AND_SIGNALS = 0b11  # from version 6
_ALL_THREADS = 1 << 3  # from version 8


def restrict(
    *,
    readable: Iterable[Path],
    writable: Iterable[Path],
    scratch: Iterable[Path] = (),
    tcp: bool = False,
    executable: Iterable[Path] = (),
    workspace: Path | None = None,
) -> None:
    """Apply every restriction that this kernel knows, but leave TCP alone if `tcp`. Paths that do not exist are skipped.

    In a `scratch` folder, files can be made, opened by name and removed, but not listed. The `workspace` is an ordinary
    folder, but for links, devices and running what is in it. A later call can only take rights away,
    and an older kernel lets it take them only from this thread and from those that it goes on to start.
    """
    try:
        version = syscall(_CREATE_RULESET, None, 0, _ASK_VERSION)
    except OSError as error:
        raise Unavailable(f"Landlock needs Linux 5.13 or later with it enabled ({error.strerror})") from error

    handled = (1 << _FILE_RIGHTS_BY_VERSION[min(version, 5)]) - 1
    attributes = struct.pack(
        "=QQQ",
        handled,
        _TCP_BIND_AND_CONNECT if version >= 4 and not tcp else 0,
        _ABSTRACT_SOCKETS_AND_SIGNALS if version >= 6 else 0,
    )
    ruleset = syscall(_CREATE_RULESET, attributes, len(attributes), 0)
    try:
        for path in set(readable):
            _allow(ruleset, path, _READ_FILE)
        for path in executable:
            _allow(ruleset, path, _READ_FILE | _EXECUTE)
        if workspace is not None:
            files = _READ_FILE | _WRITE_FILE | _TRUNCATE | _MAKE_FILE | _REMOVE_FILE
            _allow(ruleset, workspace, (files | _MAKE_DIR | _REMOVE_DIR | _REFER) & handled)
        for path in writable:
            _allow(ruleset, path, (_READ_FILE | _WRITE_FILE | _TRUNCATE | _IOCTL_DEVICE) & handled)
        for path in scratch:
            _allow(ruleset, path, _READ_FILE | _WRITE_FILE | _MAKE_FILE | _REMOVE_FILE, listable=False)
        prctl(PR_SET_NO_NEW_PRIVS, 1)
        syscall(_RESTRICT_SELF, ruleset, _ALL_THREADS if version >= 8 else 0)
    finally:
        os.close(ruleset)


def _allow(ruleset: int, path: Path, rights: int, *, listable: bool = True) -> None:
    try:
        descriptor = os.open(path, _O_PATH | os.O_CLOEXEC)
    except OSError:
        return
    if listable and path.is_dir():
        rights |= _READ_DIR
    syscall(_ADD_RULE, ruleset, _RULE_PATH_BENEATH, struct.pack("=Qi", rights, descriptor), 0)
    # A rule belongs to an inode, and /proc makes new ones for entries that nobody holds open.
    if not path.is_relative_to("/proc"):
        os.close(descriptor)
