import contextlib

from torch._refusals import missing_from

__getattr__ = missing_from(__name__)


class TransformGetItemToIndex(contextlib.nullcontext[None]):
    """Natively this lets `vmap` index by a scalar tensor. Ours is a loop, which can in any case."""
