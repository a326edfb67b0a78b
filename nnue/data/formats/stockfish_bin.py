"""Stockfish's bin: 40 bytes, of which 32 are the position as a string of bits."""

import numpy as np

from nnue.board.bits import EMPTY, as_int, bit, load_word, only_if
from nnue.board.moves import is_legal
from nnue.board.position import (
    BLACK,
    CASTLING,
    EN_PASSANT,
    KING,
    NO_MEN,
    NORMAL,
    PROMOTION,
    SOUND,
    WHITE,
    flaw,
    make_move,
    put,
    with_rights,
)
from nnue.board.record import pack
from nnue.data.damage import BAD_PIECE, BAD_RESULT, ILLEGAL_MOVE
from nnue.data.formats.nibbles import int16_at
from nnue.jit import inline

RECORD_BYTES = 40
_KINDS = (NORMAL, PROMOTION, EN_PASSANT, CASTLING)
_CORNERS = (7, 0, 63, 56)
_POSITION_BITS = 256


@inline
def _bits(data: np.ndarray, at: int, cursor: int, width: int) -> int:
    return as_int(load_word(data, at + (min(cursor, _POSITION_BITS) >> 3)) >> np.uint64(cursor & 7)) & (1 << width) - 1


@inline
def read_bin(data: np.ndarray, at: int, record: np.void) -> int:
    turn, white, black, cursor = _bits(data, at, 0, 1), _bits(data, at, 1, 6), _bits(data, at, 7, 6), 13
    board, unknown = put(put(NO_MEN, bit(white), KING, WHITE), bit(black), KING, BLACK), False
    for place in range(64):
        if place ^ 56 != white and place ^ 56 != black:
            code = _bits(data, at, cursor, 5)
            board = put(board, only_if(code & 1, bit(place ^ 56)), (code >> 1 & 7) + 1 & 7, code >> 4)
            unknown |= (code & 1 == 1) & (code >> 1 & 7 > 4)
            cursor += 1 + 4 * (code & 1)
    castling = EMPTY
    for right in range(4):
        castling |= only_if(_bits(data, at, cursor + right, 1), bit(_CORNERS[right]))
    has_target = _bits(data, at, cursor + 4, 1)
    position = with_rights(board, castling, _bits(data, at, cursor + 5, 6) if has_target else 64, turn)
    cursor += 5 + 6 * has_target
    clock, result = _bits(data, at, cursor, 6) | _bits(data, at, cursor + 22, 1) << 6, as_int(np.int8(data[at + 38]))
    if unknown or cursor + 23 > _POSITION_BITS or _bits(data, at, cursor + 23, min(_POSITION_BITS - cursor - 23, 32)):
        return BAD_PIECE
    if abs(result) > 1:
        return BAD_RESULT
    if flaw(position) != SOUND:
        return flaw(position)
    code = int16_at(data, at + 34)
    kind, ply = _KINDS[code >> 14 & 3], int16_at(data, at + 36) & 0xFFFF
    move = make_move(kind, code >> 6 & 63, code & 63, (code >> 12 & 3) * (kind == PROMOTION))
    pack(record, position, int16_at(data, at + 32), move, ply, clock, result)
    return SOUND if move == 0 or is_legal(position, move) else ILLEGAL_MOVE
