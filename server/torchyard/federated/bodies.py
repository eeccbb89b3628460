"""What the routes of federated experiments take and give."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from torchyard.federated.experiments import Experiment
from torchyard.federated.permits import Kind
from torchyard.federated.roster import MAX_NAME_CHARS
from torchyard.federated.rounds import Round
from torchyard.federated.store import MAX_TITLE_CHARS, FinishedRound
from torchyard.http.bodies import Strict


class PermitAnswer(Strict):
    kind: Kind
    subject: str = Field(max_length=MAX_TITLE_CHARS, description="A name to manage, or an id to join.")
    allowed: bool


class NewRound(Strict):
    epochs: int = Field(1, ge=1, le=100_000, description="How long each member should train.")
    seconds: float = Field(60, gt=0, le=86_400, description="The time until the deadline.")
    reopen: bool = Field(True, description="Whether to go on with an experiment that has been ended.")


class NewMember(Strict):
    name: str = Field("", max_length=MAX_NAME_CHARS, description="By default, the one that you have here.")
    key: str | None = Field(None, max_length=32, description="To rejoin: the key that the member had.")


class JoinedExperiment(BaseModel):
    key: str = Field(description="Names the member in later requests. Nobody else is shown it.")
    name: str
    heartbeat_seconds: float


class OpenRound(BaseModel):
    number: int
    epochs: int
    seconds_left: float


class Heartbeat(BaseModel):
    round: OpenRound | None = Field(description="The round that waits for this member's update, if any.")
    over: bool


class MemberState(BaseModel):
    name: str
    state: Literal["waiting", "training", "sent", "expired", "left", "removed"]


class ExperimentSummary(BaseModel):
    id: str
    name: str
    link: str | None
    generation: int = Field(description="Goes up when it begins again, and its rounds count from 1.")
    finished: int = Field(description="How many rounds have ended.")
    over: bool
    expires: datetime | None


class ExperimentState(ExperimentSummary):
    manager: str | None = Field(description="The manager's name, or null for the server's owner.")
    is_yours: bool = Field(description="Whether you may manage it.")
    members: list[MemberState]
    round: OpenRound | None
    rounds: list[FinishedRound]


def describe_round(current: Round) -> OpenRound:
    return OpenRound(number=current.number, epochs=current.epochs, seconds_left=current.seconds_left)


def describe_members(experiment: Experiment) -> list[MemberState]:
    current, states = experiment.round, []
    for member in experiment.roster.members:
        each = MemberState(name=member.name, state="waiting")
        if member.state != "present":
            each.state = member.state
        elif current is not None and member in current.invited:
            each.state = "sent" if member in current.updates else "training"
        states.append(each)
    return states
