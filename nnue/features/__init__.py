"""Feature sets, and turning boards into their index and value tensors."""
