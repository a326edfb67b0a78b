"""The arithmetic of a training step, with no knowledge of chess.

`cuda` and `cpu` offer the same functions, `reference` is what both are tested against, and `choice` picks among them.
"""
