"""`python -m torchyard.check [--device NAME]`, for a machine that has only PyTorch and msgpack."""

import argparse
import os
import sys

from torchyard.check import run_check
from torchyard.settings import SettingsError

parser = argparse.ArgumentParser(prog="python -m torchyard.check", description="Whether this machine works.")
parser.add_argument("--device", default=os.environ.get("TORCHYARD_DEVICE") or "auto")
try:
    sys.exit(run_check(parser.parse_args().device))
except SettingsError as error:
    sys.exit(f"torchyard: {error}")
