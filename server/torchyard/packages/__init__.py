"""The Python packages that scripts can import and install. The server reads wheels, and never runs one."""
