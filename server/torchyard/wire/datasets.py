"""How a data set lies on disk: the server writes it, and engines read it.

A data set is a folder with a manifest and raw little-endian files, which an engine maps into memory.
An "arrays" manifest has `arrays`: {key: {file, dtype, shape}}. A "pictures" manifest has `paths` and
`sizes` ([height, width]), and its one file holds every picture's RGB bytes, in that order.
"""

import re

FORMAT = 1
MANIFEST = "manifest.json"
PIXELS = "pixels.bin"
FOLDER_VARIABLE = "ENGINE_DATASETS_FOLDER"
"""Tells an engine where the data sets are."""

NAME = re.compile(r"[a-z0-9][a-z0-9._-]{0,63}")
