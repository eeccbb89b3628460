"""The options and the ending that the benchmark and its GPU part share."""

import argparse
import signal
import sys
import time
from collections.abc import Callable, Collection
from typing import TypeVar

from benchmarks.checks import BenchmarkError

WORKLOADS = ("tiny", "mlp", "cnn", "gpt")
OTHER_WORKLOADS = ("narrow", "wide", "conv", "lm")

_STARTED = time.monotonic()

Number = TypeVar("Number", int, float)


def names_among(known: Collection[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        chosen = text.split(",")
        if unknown := [name for name in chosen if name not in known]:
            raise argparse.ArgumentTypeError(f"{unknown[0]!r} is not one of {', '.join(known)}")
        return [name for name in known if name in chosen]

    return parse


def _between(low: Number, high: Number) -> Callable[[str], Number]:
    def number(text: str) -> Number:
        value = type(low)(text)
        if not low <= value <= high:
            raise argparse.ArgumentTypeError(f"{text} is not from {low} to {high}")
        return value

    return number


def add_common_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--workloads",
        type=names_among(WORKLOADS + OTHER_WORKLOADS),
        help=f"some of {','.join(WORKLOADS)} (the default) and {','.join(OTHER_WORKLOADS)}",
    )
    parser.add_argument("--rounds", type=_between(1, 100), default=3, help="default: %(default)s")
    parser.add_argument(
        "--seconds", type=_between(0.1, 60.0), default=1.0, help="of a timed loop (default: %(default)s)"
    )
    parser.add_argument(
        "--write", action="store_true", help="put the result into docs/reference/performance.md"
    )


def say(text: str) -> None:
    print(f"benchmark: {time.monotonic() - _STARTED:3.0f} s  {text}", file=sys.stderr, flush=True)


def run_command(main: Callable[[], None]) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that what was started is ended too
    try:
        main()
    except BenchmarkError as error:
        sys.exit(f"\nbenchmark: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
