"""The Python packages that scripts in the browser can import."""
