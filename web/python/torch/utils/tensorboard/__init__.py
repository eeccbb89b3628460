"""`torch.utils.tensorboard`, with no need of the tensorboard package."""

from torch.utils.tensorboard.writer import SummaryWriter

__all__ = ["SummaryWriter"]
