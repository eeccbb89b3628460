"""Where torchvision defines its transforms, and so where some scripts import them from."""

from torchvision.transforms import *  # noqa: F403
