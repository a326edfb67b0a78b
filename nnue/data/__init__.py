"""Training data: file formats, filters and the shuffled stream."""
