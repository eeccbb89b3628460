"""Inductor never runs here, so this holds only the options that scripts set."""

from torch._inductor import config
from torch._refusals import missing_from

__all__ = ["config"]
__getattr__ = missing_from(__name__)
