"""Chess positions: the packed record, moves, attacks and FEN."""
