"""Real UCI engines: checking a net against one, and letting them play."""
