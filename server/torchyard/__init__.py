"""Torchyard: a PyTorch training playground. This module also loads in the browser, so it imports nothing."""
