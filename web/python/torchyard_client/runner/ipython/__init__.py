"""IPython, fitted to the client. Only a notebook, or a script with IPython's lines, imports this package."""
