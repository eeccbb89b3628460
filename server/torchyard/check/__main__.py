"""`python -m torchyard.check [--device NAME]`, for a machine that has only PyTorch and msgpack."""

import argparse
import os
import sys

from torchyard.check import run_check
from torchyard.runs.policy import Policy
from torchyard.settings import SettingsError, parse_count, read_variable

parser = argparse.ArgumentParser(prog="python -m torchyard.check", description="Whether this machine works.")
parser.add_argument("--device", default=os.environ.get("TORCHYARD_DEVICE") or "auto")
try:
    policy = Policy(max_runs=read_variable("TORCHYARD_MAX_RUNS", parse_count) or 0)
    sys.exit(run_check(parser.parse_args().device, policy))
except SettingsError as error:
    sys.exit(f"torchyard: {error}")
