"""The old name of `torch.hub`'s download."""

from torch.hub import load_state_dict_from_url as load_url
from torch.hub import tqdm

__all__ = ["load_url", "tqdm"]
