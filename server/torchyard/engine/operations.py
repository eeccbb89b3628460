"""Every operation that an engine offers. Importing a layer's module enters its operations in the table."""

import torchyard.engine.explaining.watch
import torchyard.engine.exports.intrinsics
import torchyard.engine.ops.operations
import torchyard.engine.programs.intrinsics
import torchyard.engine.replicas.coordinator  # noqa: F401
from torchyard.engine.ops.registry import OPERATIONS

__all__ = ["OPERATIONS"]
