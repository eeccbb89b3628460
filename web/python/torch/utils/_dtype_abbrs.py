"""The short names of dtypes in a printed graph, such as `f32`."""

from torchyard_client.core.catalog import CATALOG
from torchyard_client.core.values import DTYPES

dtype_abbrs = {DTYPES[name]: short for name, short in CATALOG["abbreviations"].items()}
