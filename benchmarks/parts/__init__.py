"""The measurements. Each part adds its rows to the report."""
