"""`torch.special`, from the engine's allow-list."""

from torchyard_client.core.dispatch import functions_in

globals().update(functions_in("special", __name__))
