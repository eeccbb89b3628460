"""The server's data sets, and what PyTorch's DataLoader needs to be quick here and to have workers without processes."""
