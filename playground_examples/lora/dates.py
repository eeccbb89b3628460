"""The task: " March 5, 1987 =" is to go on with " 1987-03-05"."""

import calendar
import datetime
import random

rng = random.Random(0)
# Each of these years is a single token to GPT-2.
FIRST, LAST = datetime.date(1960, 1, 1), datetime.date(2019, 12, 31)


def any_date():
    day = FIRST + datetime.timedelta(rng.randint(0, (LAST - FIRST).days))
    month = calendar.month_name[day.month]
    return f" {month} {day.day}, {day.year} =", f" {day.isoformat()}"


TESTS = [any_date() for _ in range(16)]


def some(count):
    """Questions and answers to train on, none of which is a test."""
    found = []
    while len(found) < count:
        if (pair := any_date()) not in TESTS:
            found.append(pair)
    return found
