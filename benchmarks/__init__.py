"""Measures Torchyard beside native PyTorch and TensorFlow.js. Start it with scripts/benchmark."""
