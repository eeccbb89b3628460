"""What PyTorch's DataLoader needs in order to be quick here, and to have workers without processes."""
