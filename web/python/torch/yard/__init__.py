"""What Torchyard adds to `torch`: the backend's name, traffic counters, and the switches for notices and tracing."""

from torchyard_client import explaining
from torchyard_client.compiled.recorder import PrepareError
from torchyard_client.core import machine
from torchyard_client.loading.datasets import arrays as dataset
from torchyard_client.loading.datasets import names as datasets
from torchyard_client.transport.session import session

__all__ = ["PrepareError", "backend", "dataset", "datasets", "explain", "stats", "trace"]


def backend() -> str:
    """What computes this run's tensors, such as "PyTorch 2.13.0 on CPU"."""
    return machine.backend()


def explain(enabled: bool = True) -> None:
    """Switch the notices about a loss that is not finite, and about silent mistakes, off or on again."""
    explaining.switch(bool(enabled))


def stats() -> dict[str, int]:
    """Round trips, messages, bytes sent and received, operations and milliseconds waited, since the run began."""
    return session.stats


def trace(enabled: bool = True) -> None:
    """Show each message's operations and bytes, and each round trip's time, on standard error."""
    session.trace.enabled = enabled
