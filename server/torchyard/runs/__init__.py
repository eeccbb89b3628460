"""A run's life: admission, the pool of engines, and the relay between an engine and its client."""
