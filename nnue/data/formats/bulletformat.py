"""bulletformat: 32 bytes from the side to move's view, with no colours, move, ply or rights."""

import numpy as np

from nnue.board.bits import EMPTY, as_int, store, swap_bytes
from nnue.board.position import BLACK, SOUND, WHITE, Position, flaw, king_square, men
from nnue.board.record import NO_PLY, NO_RESULT, pack, result_of, unpack
from nnue.data.damage import BAD_PIECE, BAD_RESULT
from nnue.data.formats.nibbles import RECORD_BYTES, int16_at, read_board, write_board
from nnue.jit import inline, jit


@inline
def read_bullet(data: np.ndarray, at: int, record: np.void) -> int:
    position, damage = read_board(data, at)
    kings_agree = (data[at + 27] == king_square(position, WHITE)) & (data[at + 28] == king_square(position, BLACK) ^ 56)
    pack(record, position, int16_at(data, at + 24), 0, 0, 0, (as_int(data[at + 26]) & 3) - 1)
    record["flags"] |= NO_PLY
    if damage != SOUND or position.castling or not kings_agree:
        return damage or flaw(position) or BAD_PIECE
    return BAD_RESULT if data[at + 26] > 2 else flaw(position)


@jit
def encode_bullet(records: np.ndarray) -> np.ndarray:
    """A missing result is written as a draw."""
    data = np.zeros(len(records) * RECORD_BYTES, np.uint8)
    for index in range(len(records)):
        at, position, result = index * RECORD_BYTES, unpack(records[index]), result_of(records[index])
        black, type0, type1, type2 = position.black, position.type0, position.type1, position.type2
        if position.turn:
            black, type0 = swap_bytes(men(position, WHITE)), swap_bytes(type0)
            type1, type2 = swap_bytes(type1), swap_bytes(type2)
        position = Position(black, type0, type1, type2, EMPTY, EMPTY, WHITE)
        write_board(data, at, position)
        store(data, at + 24, as_int(records[index]["score"]), 2)
        data[at + 26] = 1 if result == NO_RESULT else result + 1
        data[at + 27], data[at + 28] = king_square(position, WHITE), king_square(position, BLACK) ^ 56
    return data
