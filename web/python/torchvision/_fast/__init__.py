"""Shortcuts that are added to torchvision's modules once they have run. `interpreter/importer.py` lists them.

Each takes only what it is sure of, and leaves the rest, with its errors, to torchvision's own code.
"""
