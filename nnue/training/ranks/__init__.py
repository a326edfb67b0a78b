"""Several processes that train one net: how they start, what they exchange, and how they notice that one has failed."""
