"""`torch.fft`, from the engine's allow-list."""

from torchyard_client.core.dispatch import functions_in

globals().update(functions_in("fft", __name__))
