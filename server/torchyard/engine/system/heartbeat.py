"""One page of memory that an engine shares with the parent that watches it.

The parent raises ASKED many times a second. The engine looks at that byte between operations, which costs
it almost nothing, and answers by lowering it and obeying the orders on the page. An engine that is WORKING
and does not answer is therefore inside one operation.
"""

import mmap
import struct
import time
from typing import NamedTuple

from torchyard.engine.system.compiler_link import compiler
from torchyard.engine.system.driver import OUT_OF_MEMORY_SIGNS
from torchyard.engine.system.limits import UNLIMITED
from torchyard.engine.system.spinning import SleepingTeam
from torchyard.wire import MAX_MESSAGE_BYTES

PAGE_BYTES = 4096

ASKED = 0
WORKING = 1
_GPU_REFUSED = 2

_ORDERS, _ORDERS_AT = struct.Struct("<4Q"), 64
_REPORT, _REPORT_AT = struct.Struct("<3Q"), 128
_NAME_BYTES = 512
_NAME_AT = {"host": 1024, "device": 2048}

_REPORT_SECONDS = 0.5
_REFUSALS = {"host": ("can't allocate memory", "std::bad_alloc"), "device": OUT_OF_MEMORY_SIGNS}

Page = mmap.mmap | bytearray


class Orders(NamedTuple):
    threads: int = UNLIMITED
    crowded: bool = False
    message_bytes: int = MAX_MESSAGE_BYTES
    device_bytes: int = UNLIMITED


class Report(NamedTuple):
    threads: int
    spinning_threads: int
    """How many keep a core each while they wait for one another."""
    device_bytes: int


def give_orders(page: Page, orders: Orders) -> None:
    page[_ORDERS_AT : _ORDERS_AT + _ORDERS.size] = _ORDERS.pack(*orders)
    page[ASKED] = 1


def name_limit(page: Page, memory: str, name: str) -> None:
    """Leave the words for the limit that the engine would meet first in "host" or "device" memory."""
    page[_NAME_AT[memory] : _NAME_AT[memory] + _NAME_BYTES] = name.encode().ljust(_NAME_BYTES)


def take_refusal(page: Page) -> bool:
    """Whether the engine has been refused GPU memory since this was last asked."""
    if was_refused := bool(page[_GPU_REFUSED]):
        page[_GPU_REFUSED] = 0
    return was_refused


def read_report(page: Page) -> Report:
    return Report(*_REPORT.unpack_from(page, _REPORT_AT))


class Heartbeat:
    """The engine's end. With no parent to watch it, nobody ever asks."""

    def __init__(self) -> None:
        self.page: Page = bytearray(PAGE_BYTES)
        self.orders = Orders()
        self._has_frames = False
        self._native_threads = 0
        self._threads = 0
        self._chosen_threads = UNLIMITED
        self._sleepers: SleepingTeam | None = None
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

    def choose_threads(self, count: int) -> None:
        """Only a script changes its threads, since the last bits of a long sum depend on their number."""
        self._use_threads(min(count, self.threads_given))
        self._chosen_threads = count

    def note_frames(self, has_frames: bool) -> None:
        """A frame's Python and painting go on beside its operations, often on the same cores, so no thread spins."""
        self._has_frames = bool(has_frames)

    def answer(self) -> None:
        """Call between operations, when `page[ASKED]` is set."""
        self.page[ASKED] = 0
        before, self.orders = self.orders, Orders(*_ORDERS.unpack_from(self.page, _ORDERS_AT))
        self._use_threads(min(self._chosen_threads, self.threads_given))
        if (self.orders.crowded or self._has_frames or compiler.is_at_work()) and self._threads > 1:
            self._sleepers = self._sleepers or SleepingTeam()
            self._sleepers.form(self._threads)
        elif self._sleepers:
            self._sleepers.dismiss()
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
                self.page[_GPU_REFUSED] |= memory == "device"
                name = bytes(self.page[_NAME_AT[memory] : _NAME_AT[memory] + _NAME_BYTES]).strip(b"\0 ")
                if name and not message.startswith("Out of memory"):
                    advice = "Try a smaller batch or model, and keep fewer tensors."
                    return f"Out of memory: this would pass {name.decode()}. {advice}\n{message}".strip()
        return None

    def _report(self) -> None:
        spinning = 0 if self._sleepers and self._sleepers.is_formed else self._threads
        report = _REPORT.pack(*Report(self._threads, spinning, self._device_bytes))
        self.page[_REPORT_AT : _REPORT_AT + _REPORT.size] = report

    def _use_threads(self, count: int) -> None:
        if count != self._threads:
            import torch

            torch.set_num_threads(count)
            self._threads = count
            if self._sleepers:
                self._sleepers.dismiss()  # its size was chosen for the old count

    def _mind_the_gpu(self, limit_changed: bool) -> None:
        import torch

        if limit_changed:
            total = torch.cuda.get_device_properties().total_memory
            torch.cuda.set_per_process_memory_fraction(min(1.0, self.orders.device_bytes / total))
        if time.monotonic() >= self._report_due:
            self._report_due = time.monotonic() + _REPORT_SECONDS
            self._device_bytes = torch.cuda.memory_reserved()


heartbeat = Heartbeat()
