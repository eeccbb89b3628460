"""The limits on shares."""

from pydantic import Field

from torchyard.accounts.settings import StoreSettings
from torchyard.settings import MIB
from torchyard.variables import DAY, BodySize, Count, Days, Size


class ShareSettings(StoreSettings):
    share_bytes: BodySize = 32 * MIB
    recording_bytes: BodySize = 16 * MIB
    unpacked_recording_bytes: Size = 128 * MIB
    share_seconds: Days = Field(default=90 * DAY, alias="SHARE_DAYS")
    shares_a_minute: Count = 60
