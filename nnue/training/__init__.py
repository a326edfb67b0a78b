"""Training runs: configs, steps, and the Lightning application around them."""
