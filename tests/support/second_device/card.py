"""The card behind the second device, as all the processes on it see it: its memory, and what is wrong with it.

A test makes a `Card` and gives a server its `environment`. With none, a process and its forks have a sound one.
"""

import contextlib
import json
import mmap
import os
import struct
import types
from pathlib import Path

MIB = 2**20
CONTEXT_BYTES = 400 * MIB
VARIABLE = "CUDA_SECOND_DEVICE"

_SOUND = {"total": 16384 * MIB, "others": 0, "gpus": 1, "fault": None}
_SETTINGS_BYTES = 1024
_SLOT, _SLOTS = struct.Struct("<2Q"), 1024  # a pid, and the bytes that it holds
_BYTES = _SETTINGS_BYTES + _SLOTS * _SLOT.size


class Card:
    def __init__(self, folder=None):
        self.folder = folder and Path(folder)
        if folder is None:
            self._page = mmap.mmap(-1, _BYTES)
        else:
            with open(self.folder / "memory", "a+b") as file:
                file.truncate(_BYTES)
                self._page = mmap.mmap(file.fileno(), _BYTES)

    @classmethod
    def fitted(cls, folder, **settings):
        """With a driver whose library lies in an unusual place, and whose device file is yet to be made."""
        (folder / "lib").mkdir(parents=True)
        (folder / "lib/libcuda.so.1").write_bytes(b"driver")
        card = cls(folder)
        card.set(**settings)
        return card

    @property
    def environment(self):
        from support.second_device import environment

        return environment() | {VARIABLE: str(self.folder)}

    @property
    def settings(self):
        return types.SimpleNamespace(
            **_SOUND | json.loads(self._page[:_SETTINGS_BYTES].strip(b"\0 ") or "{}")
        )

    def set(self, **changes):
        """`others` is the memory that other programs hold. `driver` and `nccl` have the kinds of `fault`."""
        self._page[:_SETTINGS_BYTES] = (
            json.dumps(vars(self.settings) | changes).encode().ljust(_SETTINGS_BYTES)
        )

    def holders(self):
        """The bytes of each process that has a context."""
        slots = _SLOT.iter_unpack(self._page[_SETTINGS_BYTES:])
        return {pid: held for pid, held in slots if pid and _lives(pid)}

    def free(self):
        return max(self.settings.total - self.settings.others - sum(self.holders().values()), 0)

    def hold(self, count):
        own = os.getpid()
        offsets = [_SETTINGS_BYTES + (own + step) % _SLOTS * _SLOT.size for step in range(64)]
        pids = {offset: _SLOT.unpack_from(self._page, offset)[0] for offset in offsets}
        mine = [offset for offset, pid in pids.items() if pid == own]
        offset = mine[0] if mine else next(at for at, pid in pids.items() if not (pid and _lives(pid)))
        _SLOT.pack_into(self._page, offset, own, count)


def write_probe(folder, device):
    """For a fork: probes the card in `folder` as a parent would, and leaves what that told in a file."""
    from support.second_device import install
    from torchyard.engine.process.probe import DeviceUnavailable, probe

    os.environ[VARIABLE] = str(folder)
    install()
    try:
        findings = probe(device, confined=True, room=256 * MIB)
        told = f"{findings.device}: {findings.fallback}"
    except DeviceUnavailable as error:
        told = str(error)
    (folder / "probed").write_text(told)


def _lives(pid):
    with contextlib.suppress(ProcessLookupError, PermissionError):
        return os.path.exists(f"/proc/{pid}") or os.kill(pid, 0) is None
    return False
