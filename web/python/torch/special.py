"""`torch.special`, from the engine's allow-list."""

from torchyard_client.core.dispatch import namespace

globals().update(namespace(__name__))
