"""The limits on shares."""

from pydantic import Field

from torchyard.accounts.settings import StoreSettings
from torchyard.settings import MIB
from torchyard.variables import BodySize, Count, Days, Size


class ShareSettings(StoreSettings):
    share_bytes: BodySize = 32 * MIB
    recording_bytes: BodySize = 16 * MIB
    unpacked_recording_bytes: Size = 128 * MIB
    share_seconds: Days | None = Field(default=None, alias="SHARE_DAYS")
    shares_a_minute: Count = 60
