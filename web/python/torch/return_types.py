"""The types of named results, such as `torch.return_types.max`."""

from torchyard_client.core.catalog import CATALOG
from torchyard_client.core.return_types import return_type

globals().update({name: return_type(name, fields) for name, fields in CATALOG["return_types"].items()})
all_return_types = [globals()[name] for name in CATALOG["return_types"]]
