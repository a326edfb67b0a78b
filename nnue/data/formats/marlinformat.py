"""marlinformat: 32 bytes from White's view, with no move. It is also the header of a game in viriformat."""

import numpy as np

from nnue.board.bits import as_int, lowest_square, store
from nnue.board.position import SOUND, flaw, with_rights
from nnue.board.record import NO_RESULT, pack, ply_of, result_of, score_seen_by, seen_by, unpack
from nnue.data.damage import BAD_EN_PASSANT, BAD_RESULT
from nnue.data.formats.nibbles import int16_at, read_board, write_board
from nnue.jit import inline

_NO_TARGET = 64


@inline
def read_marlin(data: np.ndarray, at: int, record: np.void) -> int:
    board, damage = read_board(data, at)
    turn, target, result = as_int(data[at + 24]) >> 7, as_int(data[at + 24]) & 127, as_int(data[at + 30])
    if damage != SOUND:
        return damage
    if target != _NO_TARGET and target >> 3 != 5 - 3 * turn:
        return BAD_EN_PASSANT
    if result > 2:
        return BAD_RESULT
    position, score = with_rights(board, board.castling, target, turn), score_seen_by(turn, int16_at(data, at + 28))
    ply = ply_of(int16_at(data, at + 26) & 0xFFFF, turn)
    pack(record, position, score, 0, ply, as_int(data[at + 25]), seen_by(turn, result - 1))
    return flaw(position)


@inline
def write_header(data: np.ndarray, at: int, record: np.void) -> None:
    """Into zeroed `data`, with no score. A missing result is written as a draw."""
    position, result = unpack(record), result_of(record)
    write_board(data, at, position)
    data[at + 24], data[at + 25] = position.turn << 7 | lowest_square(position.en_passant), record["clock"]
    store(data, at + 26, as_int(record["ply"]) // 2 + 1, 2)
    data[at + 30] = 1 if result == NO_RESULT else seen_by(position.turn, result) + 1
