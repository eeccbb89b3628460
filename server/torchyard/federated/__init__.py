"""Federated averaging: experiments, their members and their rounds. Nothing here imports PyTorch."""


class Refusal(Exception):
    """`kind` names the reason for a program, and the message for a person."""

    def __init__(self, status: int, kind: str, detail: str) -> None:
        super().__init__(detail)
        self.status = status
        self.kind = kind
