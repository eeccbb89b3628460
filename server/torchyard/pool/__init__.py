"""Where engines come from: processes on this machine, or a Ray cluster."""
