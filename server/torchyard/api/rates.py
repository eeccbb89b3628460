"""Limits on how often a person may do something."""

import math
import time

from torchyard.http.problems import Problem


class Rate:
    """Allows a whole minute's worth at once, and gives the allowance back evenly."""

    def __init__(self, a_minute: int, things: str, setting: str) -> None:
        self._gap = 60 / a_minute
        self._refusal = f"This server takes {a_minute} {things} a minute from one person ({setting})."
        self._restored: dict[str, float] = {}  # when each person has the whole allowance again

    def spend(self, person: str) -> None:
        now = time.monotonic()
        self._restored = {who: moment for who, moment in self._restored.items() if moment > now}
        restored = self._restored.get(person, now) + self._gap
        if (early := restored - now - 60) > 1e-6:
            seconds = math.ceil(early)
            detail = f"{self._refusal} Try again in {seconds} s."
            raise Problem(429, "too-often", detail, headers={"Retry-After": str(seconds)})
        self._restored[person] = restored
