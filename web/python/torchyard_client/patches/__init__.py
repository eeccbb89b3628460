"""The few adjustments made to PyTorch's Python code after it is imported. Its files are unchanged."""
