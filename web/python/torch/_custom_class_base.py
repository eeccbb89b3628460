"""What `OpaqueBase` is called from PyTorch 2.14 on."""

from torch._opaque_base import OpaqueBase

CustomClassBase = OpaqueBase
