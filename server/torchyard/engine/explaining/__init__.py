"""Finds where a loss stopped being finite.

Nothing is looked at until then. `watch` checks each loss, and `trail` remembers the latest calls without their
tensors. When a check fails, `replay` makes the calls that led to the loss again, on the side, and `search` finds
the one that matters.
"""
