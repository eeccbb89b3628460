"""An annotation that `torch.nn.Module` imports."""

from torch import device

DeviceLikeType = str | device | int
