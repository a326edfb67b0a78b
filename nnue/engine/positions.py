"""Positions to ask an engine about."""

import random
from collections.abc import Iterator

import chess


def varied_positions(seed: int = 0) -> Iterator[chess.Board]:
    """Positions of random games, none in check. Captures are favoured, so that every bucket is reached."""
    generator, board = random.Random(seed), chess.Board()
    while True:
        moves = list(board.legal_moves)
        if not moves or board.occupied.bit_count() < 3 or board.halfmove_clock > 20:
            board.reset()
            continue
        captures = [move for move in moves if board.is_capture(move)]
        board.push(generator.choice(captures if captures and generator.random() < 0.6 else moves))
        if not board.is_check() and generator.random() < 0.25:
            yield board.copy(stack=False)
