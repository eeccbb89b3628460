"""Training by REST: programs that run with no client attached, and outlast a restart."""
