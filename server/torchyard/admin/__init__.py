"""The owner's view of the server: who holds the seats, what has happened, and the metrics."""
