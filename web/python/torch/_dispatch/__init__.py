"""The dispatcher is on the engine. Only what `torch.fx` imports is here."""
