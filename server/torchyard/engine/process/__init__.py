"""Engines as processes: the parent that forks and watches them, and the loop in which each serves its run."""
