"""The limits on all that is stored. A part that stores things adds its own to these."""

from torchyard.settings import MIB
from torchyard.variables import Size, Variables

_GIB = 1024 * MIB


class StoreSettings(Variables):
    store_bytes: Size = 4096 * _GIB
    """The quotas of 300 members fit in its first three quarters. Most disks are full sooner."""
    person_store_bytes: Size = 10 * _GIB
    disk_reserve_bytes: Size | None = None

    def reserve_of(self, disk_bytes: int) -> int:
        """The part of a disk that is left to code and hand-ins."""
        return self.disk_reserve_bytes or min(2 * _GIB, disk_bytes // 10)
