"""The machine beneath an engine, and its limits. Importing these does not import PyTorch."""
