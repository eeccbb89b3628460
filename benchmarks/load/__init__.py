"""`scripts/load`: how a server holds up under a class, under abuse and under faults. See docs/host/capacity.md."""
