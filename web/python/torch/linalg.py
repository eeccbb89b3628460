"""`torch.linalg`, from the engine's allow-list. A factorisation waits, so that its error can be caught."""

from torchyard_client.core.dispatch import namespace
from torchyard_client.transport.errors import LinAlgError as LinAlgError

globals().update(namespace(__name__))
