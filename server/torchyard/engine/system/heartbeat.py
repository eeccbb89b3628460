"""One page of memory that an engine shares with the parent that watches it.

The parent raises ASKED many times a second. The engine looks at that byte between operations, which costs
it almost nothing, and answers by lowering it and obeying the orders on the page. An engine that is WORKING
and does not answer is therefore inside one operation.
"""

import mmap
import struct
import time
from typing import NamedTuple

from torchyard.engine.system.driver import OUT_OF_MEMORY_SIGNS
from torchyard.engine.system.limits import UNLIMITED
from torchyard.wire import MAX_MESSAGE_BYTES

PAGE_BYTES = 4096

ASKED = 0
WORKING = 1

_ORDERS, _ORDERS_AT = struct.Struct("<4Q"), 64
_REPORT, _REPORT_AT = struct.Struct("<2Q"), 128
_NAME_BYTES = 512
_NAME_AT = {"host": 1024, "device": 2048}

_REPORT_SECONDS = 0.5
_REFUSALS = {"host": ("can't allocate memory", "std::bad_alloc"), "device": OUT_OF_MEMORY_SIGNS}

Page = mmap.mmap | bytearray


class Orders(NamedTuple):
    threads: int = UNLIMITED
    threads_now: int = UNLIMITED
    """Fewer, while a crowd shares the cores."""
    message_bytes: int = MAX_MESSAGE_BYTES
    device_bytes: int = UNLIMITED


class Report(NamedTuple):
    threads: int
    device_bytes: int


def give_orders(page: Page, orders: Orders) -> None:
    page[_ORDERS_AT : _ORDERS_AT + _ORDERS.size] = _ORDERS.pack(*orders)
    page[ASKED] = 1


def name_limit(page: Page, memory: str, name: str) -> None:
    """Leave the words for the limit that the engine would meet first in "host" or "device" memory."""
    page[_NAME_AT[memory] : _NAME_AT[memory] + _NAME_BYTES] = name.encode().ljust(_NAME_BYTES)


def read_report(page: Page) -> Report:
    return Report(*_REPORT.unpack_from(page, _REPORT_AT))


class Heartbeat:
    """The engine's end. With no parent to watch it, nobody ever asks."""

    def __init__(self) -> None:
        self.page: Page = bytearray(PAGE_BYTES)
        self.orders = Orders()
        self._native_threads = 0
        self._threads = 0
        self._kept_threads: int | None = None
        self._device_bytes = 0
        self._report_due = 0.0

    @property
    def watched(self) -> bool:
        return isinstance(self.page, mmap.mmap)

    @property
    def threads_given(self) -> int:
        """As many as native PyTorch would use, within the run's limit."""
        if not self._native_threads:
            import torch

            self._native_threads = self._threads = torch.get_num_threads()
        return min(self._native_threads, self.orders.threads)

    def keep_threads(self, count: int | None = None) -> None:
        """From now on use this many threads, whatever the crowd. The default is those already chosen or given."""
        count = min((self._kept_threads or UNLIMITED) if count is None else count, self.threads_given)
        self._use_threads(count)
        self._kept_threads = count

    def answer(self) -> None:
        """Call between operations, when `page[ASKED]` is set."""
        self.page[ASKED] = 0
        before, self.orders = self.orders, Orders(*_ORDERS.unpack_from(self.page, _ORDERS_AT))
        self._use_threads(self._kept_threads or min(self.threads_given, self.orders.threads_now))
        if self.orders.device_bytes != UNLIMITED:
            self._mind_the_gpu(before.device_bytes != self.orders.device_bytes)
        self._report()

    def settle(self, *, give_back: bool) -> None:
        """Call on a GPU, when the client has fallen silent. With `give_back`, others get what the allocator caches."""
        import torch

        if give_back:
            torch.cuda.empty_cache()
        self._device_bytes = torch.cuda.memory_reserved()
        self._report()

    def refused_memory(self, kind: str, message: str) -> str | None:
        """If an error of this type and text is a refusal of memory, the text with the limit named first."""
        for memory, signs in _REFUSALS.items():
            if any(sign in message for sign in signs) or (kind == "MemoryError" and not message):
                name = bytes(self.page[_NAME_AT[memory] : _NAME_AT[memory] + _NAME_BYTES]).strip(b"\0 ")
                if name and not message.startswith("Out of memory"):
                    advice = "Try a smaller batch or model, and keep fewer tensors."
                    return f"Out of memory: this would pass {name.decode()}. {advice}\n{message}".strip()
        return None

    def _report(self) -> None:
        self.page[_REPORT_AT : _REPORT_AT + _REPORT.size] = _REPORT.pack(self._threads, self._device_bytes)

    def _use_threads(self, count: int) -> None:
        if count != self._threads:
            import torch

            torch.set_num_threads(count)
            self._threads = count

    def _mind_the_gpu(self, limit_changed: bool) -> None:
        import torch

        if limit_changed:
            total = torch.cuda.get_device_properties().total_memory
            torch.cuda.set_per_process_memory_fraction(min(1.0, self.orders.device_bytes / total))
        if time.monotonic() >= self._report_due:
            self._report_due = time.monotonic() + _REPORT_SECONDS
            self._device_bytes = torch.cuda.memory_reserved()


heartbeat = Heartbeat()
