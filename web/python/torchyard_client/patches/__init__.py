"""The few adjustments made to PyTorch's Python layer after it is imported. Its files are unchanged."""
