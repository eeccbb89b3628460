"""Rate limits, as token buckets."""

import math
import time

from torchyard.http.problems import Problem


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


class RateLimit:
    """On a kind of request. Each person may make a whole minute's worth at once."""

    def __init__(self, a_minute: int, what: str, variable: str) -> None:
        self._a_minute = a_minute
        self._refusal = f"This server takes {a_minute} {what} a minute from one person ({variable})."
        self._buckets: dict[str, Bucket] = {}

    def spend(self, person: str) -> None:
        self._buckets = {who: bucket for who, bucket in self._buckets.items() if not bucket.full}
        bucket = self._buckets.setdefault(person, Bucket(self._a_minute / 60, self._a_minute))
        if bucket.level < 1:
            seconds = math.ceil((1 - bucket.level) * 60 / self._a_minute)
            detail = f"{self._refusal} Try again in {seconds} s."
            raise Problem(429, "too-often", detail, headers={"Retry-After": str(seconds)})
        bucket.spend(1)
