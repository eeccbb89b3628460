"""The compiled half of the `tokenizers` library, for a Python that cannot load it. The engine does its work.

The library's own Python comes unchanged with PyTorch's sources, and its `tokenizers.tokenizers` calls `classes.define`.
"""
