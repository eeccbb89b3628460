"""Executes operations and programs. The only importer of real PyTorch; this module itself imports nothing."""
