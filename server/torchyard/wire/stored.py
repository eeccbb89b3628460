"""Stored files: those that an engine reads without their bytes passing through the client.

A file is named by its store and, there, by its SHA-256. An engine asks the server for a piece at a time, with
`READ` in `torchyard.wire.replicas`, and the server gives only what that run may read.
"""

import re

CACHE = "cache"
"""A download, or an unpacked archive, that the run keeps."""
PROJECT = "project"
"""A large file of the run's project."""
DISK = "disk"
"""Named by its path. Only for an engine that `torchyard run` has started beside its script."""

PIECE_BYTES = 2**20

HUB_BLOB = re.compile(r".*/blobs/[0-9a-f]{64}")
"""The path of a file in Hugging Face's cache. It is named by its contents, so no other file takes its place."""
