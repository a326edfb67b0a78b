"""Stockfish's binpack format.

A file is a run of chunks: `BINP`, a little-endian length, then chains. A chain is a 32-byte stem (a position with its
move, score, ply, result and clock), a count, and a bit string with that many further moves and scores.
"""
