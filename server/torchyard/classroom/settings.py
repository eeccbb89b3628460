"""The limits on joining and on hand-ins. An exercise may be as large as a share."""

from torchyard.settings import MIB
from torchyard.shares.settings import ShareSettings
from torchyard.variables import BodySize, Count, Size


class ClassroomSettings(ShareSettings):
    joins_a_minute: Count = 600
    hand_in_bytes: BodySize = 32 * MIB
    person_hand_ins_bytes: Size = 256 * MIB
    """All of one student's, in one lesson."""
    hand_ins_kept: Count | None = None
    hand_ins_a_minute: Count = 10
