"""Notices that need no line in the script: where a loss stopped being finite, and the classic silent mistakes."""

from torchyard_client.core import dispatch
from torchyard_client.explaining import non_finite, training
from torchyard_client.transport.notices import notices
from torchyard_client.transport.session import session


def switch(enabled: bool) -> None:
    notices.enabled = enabled
    begin_again()


def begin_again() -> None:
    """For a run that has gone back to an earlier state. The next loss that is not finite is explained."""
    non_finite.forget()
    with session.unrecorded():
        dispatch.tell("watch_losses", notices.enabled)


def conclude() -> None:
    """An execution is ending, so whatever was waiting for more evidence is judged by what there is."""
    training.conclude()
