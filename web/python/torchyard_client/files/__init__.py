"""The file formats behind `torch.save`, `torch.load` and safetensors. The client does all the parsing."""
