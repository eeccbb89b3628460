"""Tensors as the wire has them: their devices, forms and values, and the arguments of a call."""
