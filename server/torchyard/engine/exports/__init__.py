"""Makes ONNX and TorchScript files, in memory, by replaying a checked program under PyTorch's own tracer."""
