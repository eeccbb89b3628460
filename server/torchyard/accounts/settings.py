"""The limits on all that is stored. A part that stores things adds its own to these."""

from torchyard.settings import MIB
from torchyard.variables import Size, Variables


class StoreSettings(Variables):
    store_bytes: Size = 4096 * MIB
    person_store_bytes: Size = 256 * MIB
