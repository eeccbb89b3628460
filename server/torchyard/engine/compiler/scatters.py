"""On a CPU, gives a scatter one thread, so that a compiled step repeats bit for bit.

Inductor's threads would race to add into the same place, as in an embedding's gradient, and the order changes the sum.
"""

import contextlib
from collections.abc import Iterator
from typing import Any
from unittest import mock

from torch._inductor import config, ir
from torch._inductor.codegen.cpp import CppScheduling


@contextlib.contextmanager
def with_serial_scatters() -> Iterator[None]:
    generate = CppScheduling.codegen_node

    def codegen_node(scheduling: Any, node: Any) -> Any:
        if not any(isinstance(part.node.data, ir.Scatter) for part in node.get_nodes()):
            return generate(scheduling, node)
        scheduling.kernel_group.ws.close()  # the parallel region of the kernel before
        with config.patch({"cpp.threads": 1}):
            return generate(scheduling, node)

    with mock.patch.object(CppScheduling, "codegen_node", codegen_node):
        yield
