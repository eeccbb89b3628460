"""5,000 handwritten digits from MNIST, 500 of each, in 16 shades of grey.

MNIST is by Yann LeCun, Corinna Cortes and Christopher J. C. Burges, from
data of NIST. It and digits.bin.gz, which is made from it, are licensed under
CC BY-SA 3.0: https://creativecommons.org/licenses/by-sa/3.0/
"""

import gzip
from pathlib import Path

import torch


def load():
    """Images (5000, 1, 28, 28) from 0 to 1, and labels 0, 1, ..., 9, 0, ..."""
    packed = Path(__file__).with_name("digits.bin.gz").read_bytes()
    data = bytearray(gzip.decompress(packed))
    # A row is a label, then 784 pixels.
    rows = torch.frombuffer(data, dtype=torch.uint8).view(-1, 785)
    return rows[:, 1:].reshape(-1, 1, 28, 28) / 255, rows[:, 0].long()
