"""Federated averaging: several people train one model, each on data of their own."""

from torchyard_client.federated.experiment import Experiment, Status
from torchyard_client.federated.member import Member, Round
from torchyard_client.federated.rest import Refused

__all__ = ["Experiment", "Member", "Refused", "Round", "Status"]
