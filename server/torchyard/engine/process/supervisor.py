"""The parent's watch over its engines: it meters them, holds them to their limits and gives them turns."""

import contextlib
import mmap
import os
import resource
import signal
import sys
import time
from dataclasses import replace

from torchyard.engine.process.budgets import Budget, GpuMemory, Holding
from torchyard.engine.process.scheduler import Scheduler, Task
from torchyard.engine.system import heartbeat, host
from torchyard.engine.system.limits import UNLIMITED, EngineLimits, Offer, Usage

TICK_SECONDS = 0.05

_MEMORY_SECONDS = 0.2
_THREAD_STACK_BYTES = 8 * 2**20
_GPU_LANES = 2
"""How many engines it takes to keep a GPU busy."""
_WIDE = 1.3
"""An engine is wide if all its threads together compute this many times as long as its main one."""


class Child:
    """An engine that serves a run. Its pid stays its own until the parent has waited for it."""

    def __init__(self, pid: int, page: mmap.mmap, limits: EngineLimits) -> None:
        self.pid = pid
        self.page = page
        self.limits = limits
        self.task = Task(limits.person)
        self.memory_bytes = 0
        self.memory_limit = ""
        self.device_room = UNLIMITED
        self.operation_seconds = 0.0
        self.verdict: dict[str, str] = {}
        """Why the supervisor ended it, if it did."""
        self._offer: Offer | None = None
        self._offered_at = 0.0
        self._stopped = False
        self._working_seconds = 0.0
        self._first_memory = host.memory_of(pid)
        self._first_cpu = self._cpu = host.cpu_seconds_of(pid) or 0.0
        self._main = host.main_thread_seconds_of(pid) or 0.0

    @property
    def usage(self) -> Usage:
        threads, _, device_bytes = heartbeat.read_report(self.page)
        cpu_seconds = round(self._cpu - self._first_cpu, 3)
        return Usage(cpu_seconds, self._working_seconds, self.memory_bytes, device_bytes, threads)

    @property
    def offer(self) -> Offer | None:
        since = time.monotonic() - self._offered_at
        return self._offer and replace(self._offer, unused_seconds=self._offer.unused_seconds + since)

    def take_offer(self, offer: Offer | None) -> None:
        self._offer, self._offered_at = offer, time.monotonic()

    def meter_time(self, elapsed: float, *, on_cpu: bool) -> None:
        working, silent = bool(self.page[heartbeat.WORKING]), bool(self.page[heartbeat.ASKED])
        spent = own = elapsed * (working and not self._stopped)
        threads = heartbeat.read_report(self.page).spinning_threads if on_cpu else 1
        cpu = host.cpu_seconds_of(self.pid)
        if cpu is None:
            self.task.width = max(threads, 1)
        else:
            used, self._cpu = cpu - self._cpu, cpu
            if on_cpu:
                spent = own = used
            if on_cpu and used and (main := host.main_thread_seconds_of(self.pid)) is not None:
                own, self._main = main - self._main, main
                self.task.width = max(threads, 1) if used > _WIDE * own else 1
        self.task.note(working=working, spent=spent)
        self._working_seconds += elapsed * working
        self.operation_seconds = self.operation_seconds + own if working and silent else 0.0

    def meter_memory(self) -> None:
        if self._first_memory and (memory := host.memory_of(self.pid)):
            self.memory_bytes = max(memory.resident - self._first_memory.resident, 0)

    def bound_memory(self, room: int) -> None:
        """Past this an allocation fails, which PyTorch reports as an error that a script can catch."""
        if sys.platform == "linux" and self._first_memory:
            with contextlib.suppress(OSError, ValueError):
                _, hard = resource.getrlimit(resource.RLIMIT_DATA)
                resource.prlimit(self.pid, resource.RLIMIT_DATA, (self._first_memory.mapped + room, hard))

    def take_turn(self) -> None:
        if self.task.held != self._stopped:
            self._stopped = self.task.held
            os.kill(self.pid, signal.SIGSTOP if self._stopped else signal.SIGCONT)

    def end(self, **verdict: str) -> None:
        self.verdict = self.verdict or verdict
        os.kill(self.pid, signal.SIGKILL)


class Supervisor:
    def __init__(self, device: str, memory_bytes: int) -> None:
        self.children: dict[int, Child] = {}
        self.spares: set[int] = set()
        """The engines that have been forked, and serve nobody yet."""
        self.gpu_memory: GpuMemory | None = None
        self._device = device
        self._scheduler = Scheduler(host.cores() if device == "cpu" else _GPU_LANES)
        self._stack_bytes = 2 * (host.cores() + 1) * _THREAD_STACK_BYTES  # mapped, but hardly touched
        self._memory = Budget(memory_bytes, device=False)
        self._ticked_at = self._divided_at = time.monotonic()

    def has_room(self) -> bool:
        """Whether one more engine would leave each of them its context and its seat on the GPU."""
        if self.gpu_memory is None or not (self.children or self.spares):
            return True
        # The newcomer's seat is counted as a holding, so that there is one to overdraw a budget of nothing.
        holdings = [Holding(child.limits, child.usage.device_bytes) for child in self.children.values()]
        holdings.append(Holding(EngineLimits(), 0))
        return not self.gpu_memory.budget(len(holdings), len(self.spares)).is_overdrawn(holdings)

    def watch(self, engine: int, child: Child) -> None:
        """On return the engine's limits are in force."""
        if not self.children:
            self._ticked_at = time.monotonic()
        self.children[engine] = child
        self.spares.discard(engine)
        self._divide_memory([other for other in self.children.values() if not other.verdict])
        self._order(child)

    def tick(self) -> None:
        """Call at least every `TICK_SECONDS` while there are children."""
        now = time.monotonic()
        if now - self._ticked_at < 0.9 * TICK_SECONDS:
            return
        elapsed, self._ticked_at = now - self._ticked_at, now
        children = [child for child in self.children.values() if not child.verdict]
        for child in children:
            child.meter_time(elapsed, on_cpu=self._device == "cpu")
            if child.operation_seconds > child.limits.operation_seconds:
                child.end(limit="operation")
        if now - self._divided_at >= _MEMORY_SECONDS:
            self._divided_at = now
            for child in children:
                child.meter_memory()
            self._divide_memory(children)
        self._scheduler.decide([child.task for child in children], now)
        for child in children:
            self._order(child)
            child.take_turn()

    def _divide_memory(self, children: list[Child]) -> None:
        holdings = [Holding(child.limits, child.memory_bytes, child.offer) for child in children]
        children = children.copy()
        while (index := self._memory.leaver(holdings)) is not None:
            del holdings[index]
            children.pop(index).end(limit="offer")
        for child, room in zip(children, self._memory.rooms(holdings), strict=True):
            child.memory_limit = room.limit
            heartbeat.name_limit(child.page, "host", room.limit)
            if self._device == "cpu":  # CUDA maps far more than it uses, so there an engine is only watched
                child.bound_memory(room.most + self._stack_bytes)
        if offender := self._memory.offender(holdings):
            children[offender[0]].end(limit="memory", name=offender[1])
        if self.gpu_memory is not None:
            budget = self.gpu_memory.budget(len(children), len(self.spares))
            holdings = [Holding(child.limits, child.usage.device_bytes, child.offer) for child in children]
            refused = [heartbeat.take_refusal(child.page) for child in children]
            if (index := budget.obstacle(holdings, refused)) is not None:
                children[index].end(limit="offer")
            for child, room in zip(children, budget.rooms(holdings), strict=True):
                child.device_room = room.most
                heartbeat.name_limit(child.page, "device", room.limit)

    def _order(self, child: Child) -> None:
        limits = child.limits
        orders = heartbeat.Orders(
            limits.threads, self._scheduler.crowded, limits.message_bytes, child.device_room
        )
        heartbeat.give_orders(child.page, orders)
