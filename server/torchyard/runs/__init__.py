"""A run's life: its seat, its limits, and the relay between its engine and its client."""
