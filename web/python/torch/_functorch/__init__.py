"""The parts of `torch.func`."""
