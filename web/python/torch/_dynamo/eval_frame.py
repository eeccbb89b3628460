from torch._dynamo import is_dynamo_supported
from torch._refusals import missing_from

from torchyard_client.compiled.step import OptimizedModule

__all__ = ["OptimizedModule", "is_dynamo_supported"]
__getattr__ = missing_from(__name__)
