"""Scripts often import this without using it, so only asking for a model is refused."""

from torchvision._absent import refusing

__getattr__ = refusing(__name__, "Write the network with torch.nn.")
