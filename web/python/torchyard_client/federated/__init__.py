"""What `torch.yard.federated` is made of."""
