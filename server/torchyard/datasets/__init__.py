"""Data sets that the operator adds or the server downloads, which every run can read."""
