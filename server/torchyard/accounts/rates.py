"""Rates, as buckets that refill with time."""

import time

from torchyard.runs.policy import RunLimits

_BURST_SECONDS = 2.0


class Bucket:
    def __init__(self, rate: float, burst: float) -> None:
        self._rate = rate
        self._burst = burst
        self._level = burst
        self._filled_at = time.monotonic()

    @property
    def level(self) -> float:
        now = time.monotonic()
        self._level = min(self._level + (now - self._filled_at) * self._rate, self._burst)
        self._filled_at = now
        return self._level

    @property
    def full(self) -> bool:
        return self.level >= self._burst

    def spend(self, amount: float) -> float:
        """Gives the seconds until what was spent has been earned."""
        self._level = self.level - amount
        return max(-self._level / self._rate, 0.0)


class Rates:
    """What one person has lately sent and started."""

    def __init__(self, limits: RunLimits) -> None:
        self.frames = Bucket(limits.frames_a_second, limits.frames_a_second * _BURST_SECONDS)
        self.bytes = Bucket(limits.bytes_a_second, limits.bytes_a_second * _BURST_SECONDS)
        self.starts = Bucket(limits.starts_a_minute / 60, max(limits.starts_a_minute, 1))

    @property
    def rested(self) -> bool:
        return self.frames.full and self.bytes.full and self.starts.full
