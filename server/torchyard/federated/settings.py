"""The limits on experiments."""

from pydantic import Field

from torchyard.accounts.settings import StoreSettings
from torchyard.settings import MIB
from torchyard.variables import BodySize, Count, Days


class ExperimentSettings(StoreSettings):
    experiment_bytes: BodySize = 16 * MIB
    experiment_seconds: Days | None = Field(default=None, alias="EXPERIMENT_DAYS")
    experiment_requests_a_minute: Count = 6000
