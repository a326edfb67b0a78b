"""A net: its description, and the PyTorch model and quantization that derive from it."""
