"""The v2 transforms. They differ from v1's in a few draws and roundings, and pass labels through."""

from torch._refusals import missing_from
from torchvision import transforms as _v1
from torchvision.transforms import InterpolationMode
from torchvision.transforms._base import Transform as _Transform
from torchvision.transforms._conversions import Identity, ToDtype, ToImage, ToPureTensor
from torchvision.transforms.v2 import functional

__all__ = ["Identity", "InterpolationMode", "ToDtype", "ToImage", "ToPureTensor", "functional"]

for _name in _v1.__all__:
    if isinstance(_kind := getattr(_v1, _name), type) and issubclass(_kind, _Transform):
        globals()[_name] = type(_name, (_kind,), {"_v2": True, "__module__": __name__})
        __all__ += [_name]

__getattr__ = missing_from(__name__)
