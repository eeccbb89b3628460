"""People's projects, with their histories and large files."""
