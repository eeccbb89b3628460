"""The variables that change the policy. Its defaults are in `policy`, so those here are never used."""

from dataclasses import replace
from typing import Annotated

from pydantic import Field
from pydantic_settings import SettingsConfigDict

from torchyard.runs.policy import Policy
from torchyard.settings import MIB, parse_mebibytes, parse_number
from torchyard.variables import Count, Number, Variables, from_text
from torchyard.wire import MAX_MESSAGE_BYTES
from torchyard.wire.messages import CHUNK_BYTES


def _parse_message_size(text: str) -> int:
    if not CHUNK_BYTES + MIB <= (size := parse_mebibytes(text)) <= MAX_MESSAGE_BYTES:
        raise ValueError(f"must be from {CHUNK_BYTES // MIB + 1} to {MAX_MESSAGE_BYTES // MIB}")
    return size


_Memory = Annotated[int, from_text(parse_mebibytes)]


class _RunSettings(Variables):
    memory_bytes: _Memory = Field(default=0, alias="ENGINE_MEMORY_MIB")
    gpu_bytes: _Memory = Field(default=0, alias="ENGINE_GPU_MIB")
    person_memory_bytes: _Memory = 0
    person_gpu_bytes: _Memory = 0
    threads: Count = 0
    operation_seconds: Number = 0
    idle_seconds: Number = 0
    turn_seconds: Number = 0
    message_bytes: Annotated[int, from_text(_parse_message_size)] = 0
    frames_a_second: Number = 0
    bytes_a_second: Annotated[float, from_text(lambda text: parse_number(text) * MIB)] = 0
    person_runs: Count = 0
    starts_a_minute: Number = 0


class _PublicRunSettings(_RunSettings):
    model_config = SettingsConfigDict(env_prefix=Policy.public.prefix)


class _QueueSettings(Variables):
    max_runs: Count = 0
    queue_length: Count = 0
    yield_seconds: Number = 0
    resume_seconds: Number = 0
    drain_seconds: Number = 0


def read_policy() -> Policy:
    ordinary, public, queue = (
        kind().model_dump(exclude_unset=True) for kind in (_RunSettings, _PublicRunSettings, _QueueSettings)
    )
    return Policy(replace(Policy.ordinary, **ordinary), replace(Policy.public, **public), **queue)
