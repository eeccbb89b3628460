"""The debug switch: `torch.yard.trace(True)` or TORCHYARD_TRACE=1 shows the traffic on standard error."""

import os
import sys
import time
from collections import Counter
from typing import Any

from torchyard.wire import messages

_KINDS = {
    messages.READ: "(read)",
    messages.REPLAY: "(replay)",
    messages.RECORD: "(record)",
    messages.REHEARSE: "(rehearse)",
    messages.TOKENIZE: "(tokenize)",
}


class Trace:
    def __init__(self) -> None:
        self.enabled = os.environ.get("TORCHYARD_TRACE", "") not in ("", "0")
        self.names: dict[int, str] = {}  # the operation of each signature
        self._started = 0.0

    def sent(self, commands: list[Any], size: int) -> None:
        if not self.enabled:
            return
        names: Counter[str] = Counter()
        for kind, *rest in commands:
            if kind in (messages.CALL, messages.ASK, messages.RETURN):
                names[self.names.get(rest[0], "") + "?" * (kind == messages.ASK)] += 1
            elif kind in _KINDS:
                names[_KINDS[kind]] += 1
        listed = " ".join(name if count == 1 else f"{name}*{count}" for name, count in names.items())
        print(f"[yard] sent {size} bytes: {listed}", file=sys.stderr)

    def waiting(self) -> "Trace":
        return self

    def __enter__(self) -> None:
        self._started = time.perf_counter()

    def __exit__(self, *_: object) -> None:
        if self.enabled:
            print(
                f"[yard] round trip: {(time.perf_counter() - self._started) * 1000:.2f} ms", file=sys.stderr
            )
