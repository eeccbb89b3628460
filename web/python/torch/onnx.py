"""`torch.onnx`, which can be imported and exports nothing."""

from torch._refusals import missing_from, refused

export = refused("torch.onnx.export", "save the weights with torch.save, and export them from native PyTorch")
__getattr__ = missing_from(__name__)


def is_in_onnx_export() -> bool:
    return False
