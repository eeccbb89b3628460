"""The file formats behind `torch.save`, `torch.load`, safetensors and saved pictures. The client does all the parsing."""
