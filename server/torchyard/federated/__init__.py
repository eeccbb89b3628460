"""Federated averaging: experiments, their members and their rounds. Nothing here imports PyTorch."""
