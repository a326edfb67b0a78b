"""A move in SAN, long algebraic or UCI notation."""

import numpy as np

from nnue.board.bits import ONE, bit, lowest_square
from nnue.board.moves import move_between, of_type
from nnue.board.position import (
    CASTLING,
    FIRST_RANK,
    KING,
    PAWN,
    Position,
    attackers,
    king_square,
    men,
)
from nnue.data.formats.text.fen import LETTERS
from nnue.data.formats.text.scan import byte, is_digit
from nnue.jit import helper, inline

_A_FILE = np.uint64(0x0101010101010101)


@inline
def _piece(char: int) -> int:
    """Of a capital letter, or 0."""
    for piece in range(PAWN, KING + 1):
        if LETTERS[piece] == char:
            return piece
    return 0


@helper
def read_move(data: np.ndarray, at: int, stop: int, position: Position) -> int:
    """0 unless the text is one legal move."""
    while stop > at and data[stop - 1] in (byte("+"), byte("#"), byte("!"), byte("?")):
        stop -= 1
    if stop - at < 2:
        return 0
    turn, ours = position.turn, men(position, position.turn)
    if data[at] | 32 == byte("o") or data[at] == byte("0"):
        king = king_square(position, turn)
        side = ~(bit(king) - ONE) if stop - at == 3 else bit(king) - ONE
        castling = position.castling & ours & side
        well_formed = data[at + 1] == byte("-") and data[stop - 1] == data[at] and stop - at in (3, 5)
        return move_between(position, king, lowest_square(castling), 0) if castling and well_formed else 0
    promoted = 0 if is_digit(data[stop - 1]) else _piece(data[stop - 1] & ~32)
    stop -= (promoted > 0) + (promoted > 0 and data[stop - 2] == byte("="))
    if stop - at < 2 or not (byte("a") <= data[stop - 2] <= byte("h") and byte("1") <= data[stop - 1] <= byte("8")):
        return 0
    target, piece = 8 * (data[stop - 1] - byte("1")) + data[stop - 2] - byte("a"), _piece(data[at])
    origins, has_file, has_rank = ours, False, False
    for char in data[at + (piece > 0) : stop - 2]:
        if byte("a") <= char <= byte("h"):
            origins, has_file = origins & _A_FILE << np.uint64(char - byte("a")), True
        elif byte("1") <= char <= byte("8"):
            origins, has_rank = origins & FIRST_RANK << np.uint64(8 * (char - byte("1"))), True
        elif char not in (byte("x"), byte("-"), byte(":")):
            return 0
    if piece > PAWN:
        origins &= of_type(position, piece) & attackers(position, target, turn ^ 1)
    elif not (has_file and has_rank):
        origins &= of_type(position, PAWN) & (ours if has_file else _A_FILE << np.uint64(target & 7))
    found = 0
    while origins:
        move = move_between(position, lowest_square(origins), target, promoted)
        origins &= origins - ONE
        if move and (found or (piece == KING and move >> 14 == CASTLING)):
            return 0
        found |= move
    return found
