"""The squares that a piece attacks, for compiled code. Squares are a1 = 0, b1 = 1, h8 = 63."""

import numpy as np

from nnue.board.bits import ONE, Bitboard, bit, leading_zeros
from nnue.jit import inline


def _reach(steps: list[tuple[int, int]], distance: int) -> list[int]:
    """For each square, what up to `distance` repeats of one of the (file, rank) steps reach on an empty board."""
    return [
        sum(
            1 << 8 * (rank + n * up) + file + n * right
            for right, up in steps
            for n in range(1, distance + 1)
            if 0 <= file + n * right < 8 and 0 <= rank + n * up < 8
        )
        for rank in range(8)
        for file in range(8)
    ]


_LINES = [(1, 1), (-1, 1), (1, 0), (0, 1)]  # two diagonals, the rank, the file
_AROUND = [*_LINES, *((-right, -up) for right, up in _LINES)]
_JUMPS = [(right, up) for right in (-2, -1, 1, 2) for up in (-2, -1, 1, 2) if abs(right) != abs(up)]
_SLIDES = {3: _AROUND[0:2] + _AROUND[4:6], 4: _AROUND[2:4] + _AROUND[6:8], 5: _AROUND}  # bishop, rook, queen

RAYS = np.array([_reach([step], 7) for step in _AROUND], dtype=np.uint64).reshape(2, 4, 64)
"""[toward higher squares or lower ones, line, square]"""
STEP_ATTACKS = np.array(
    [[_reach(steps, 1) for steps in ([], [(-1, up), (1, up)], _JUMPS, [], [], [], _AROUND, [])] for up in (1, -1)],
    dtype=np.uint64,
)
"""[colour, piece type, square]: what pawns, knights and kings attack, and nothing for the others."""
_EMPTY_BOARD = {piece: _reach(steps, 7) for piece, steps in _SLIDES.items()}


def empty_board_attacks(piece: int, colour: int, square: int) -> list[int]:
    """In rising order. For plain Python."""
    attacked = _EMPTY_BOARD[piece][square] if piece in _EMPTY_BOARD else int(STEP_ATTACKS[colour, piece, square])
    return [target for target in range(64) if attacked >> target & 1]


@inline
def _line_attacks(line: int, square: int, occupied: Bitboard) -> Bitboard:
    """Subtracting the nearest blocker below from the blockers above flips exactly the bits between the two."""
    above, below = RAYS[0, line, square & 63], RAYS[1, line, square & 63]
    nearest_below = bit(63 - leading_zeros(below & occupied | ONE))
    blockers_above = above & occupied
    return (blockers_above ^ (blockers_above - nearest_below)) & (above | below)


@inline
def bishop_attacks(square: int, occupied: Bitboard) -> Bitboard:
    return _line_attacks(0, square, occupied) | _line_attacks(1, square, occupied)


@inline
def rook_attacks(square: int, occupied: Bitboard) -> Bitboard:
    return _line_attacks(2, square, occupied) | _line_attacks(3, square, occupied)
