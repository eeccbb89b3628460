"""`torch.compile`: compiled functions, replayed recordings, and prepared steps."""
