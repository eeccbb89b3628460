"""`torch.compile`: results that can be submitted, replayed recordings, and prepared steps."""
