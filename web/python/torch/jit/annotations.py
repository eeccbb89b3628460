"""The annotations that TorchScript's programs import from here."""

from typing import Any, Dict, List, Optional, Tuple, Union  # noqa: UP035

from torch import Tensor
from torch._jit_internal import BroadcastingList1, BroadcastingList2, BroadcastingList3
from torch._refusals import missing_from

__getattr__ = missing_from(__name__)
__all__ = [
    "Any", "BroadcastingList1", "BroadcastingList2", "BroadcastingList3", "Dict", "List", "Optional", "Tensor",
    "Tuple", "Union",
]  # fmt: skip
