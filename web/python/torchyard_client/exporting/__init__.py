"""Records a call of a model as a program, of which the engine makes an ONNX or TorchScript file."""
