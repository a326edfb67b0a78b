"""The board that starts a record of bulletformat or marlinformat: the occupancy, then a nibble for each man."""

import numpy as np

from nnue.board.bits import (
    EMPTY,
    Bitboard,
    as_int,
    deposit,
    extract,
    load_word,
    popcount,
    store,
)
from nnue.board.position import MOST_MEN, SOUND, TOO_MANY_MEN, WHITE, Position, occupied
from nnue.data.damage import BAD_PIECE
from nnue.jit import inline

RECORD_BYTES = 32
_EACH_NIBBLE, _HALF = np.uint64(0x1111111111111111), np.uint64(16)


@inline
def _plane(first: np.uint64, second: np.uint64, place: int, squares: Bitboard) -> Bitboard:
    """The men whose nibbles have one bit set."""
    mask = _EACH_NIBBLE << np.uint64(place)
    return deposit(extract(first, mask) | extract(second, mask) << _HALF, squares)


@inline
def read_board(data: np.ndarray, at: int) -> tuple[Position, int]:
    """With White to move, and `SOUND` or its damage. The position's own flaws aren't looked for."""
    squares, first, second = load_word(data, at), load_word(data, at + 8), load_word(data, at + 16)
    low, middle = _plane(first, second, 0, squares), _plane(first, second, 1, squares)
    high, black = _plane(first, second, 2, squares), _plane(first, second, 3, squares)
    castling = middle & high  # type 6; our types are the others plus one
    type0, type1, type2 = squares ^ low, middle ^ low, high | middle & low
    position = Position(black, type0 & ~castling, type1 & ~castling, type2, castling, EMPTY, WHITE)
    return position, TOO_MANY_MEN if popcount(squares) > MOST_MEN else BAD_PIECE if castling & low else SOUND


@inline
def write_board(data: np.ndarray, at: int, position: Position) -> None:
    squares, type0, type1, castling = occupied(position), position.type0, position.type1, position.castling
    low, middle = squares & ~type0 & ~castling, squares & ~(type0 ^ type1) | castling
    planes = low, middle, position.type2 & (type0 | type1) | castling, position.black
    store(data, at, as_int(squares), 8)
    for half in range(2):
        codes = EMPTY
        for place in range(4):
            codes |= deposit(
                extract(planes[place], squares) >> _HALF * np.uint64(half), _EACH_NIBBLE << np.uint64(place)
            )
        store(data, at + 8 + 8 * half, as_int(codes), 8)


@inline
def int16_at(data: np.ndarray, at: int) -> int:
    return as_int(np.int16(as_int(data[at]) | as_int(data[at + 1]) << 8))
