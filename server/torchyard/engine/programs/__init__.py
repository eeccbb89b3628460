"""A whole training step as data, replayed for a script or as a job."""
