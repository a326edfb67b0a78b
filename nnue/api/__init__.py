"""What Python programs call, beside the loader and the sparse layer."""
