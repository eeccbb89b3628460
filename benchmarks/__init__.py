"""Measures Torchyard beside native PyTorch and TensorFlow.js. Start it with scripts/benchmark."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "server"))  # this checkout's, installed or not
