"""`torch.sparse`, from the engine's allow-list."""

from torchyard_client.core.dispatch import functions_in

globals().update(functions_in("sparse", __name__))
