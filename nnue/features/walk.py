"""Boards to feature indices on the CPU. `walk.cu` reads the same tables on a GPU."""

from typing import NamedTuple

import numpy as np

from nnue.board.bits import ONE, bit_at, lowest_square, popcount
from nnue.board.position import kings, men, occupied, piece_type
from nnue.board.record import result_of, unpack
from nnue.features.inputs import Inputs
from nnue.features.pieces import NO_ROW
from nnue.jit import jit
from nnue.threads import split

_FEWEST_BY_THREAD = 2048


class Walked(NamedTuple):
    indices: np.ndarray  # int32 [2, positions, slots]: the side to move, then the other; padded at the end with -1
    score: np.ndarray  # float32
    result: np.ndarray  # float32: 0, 0.5 or 1
    bucket: np.ndarray  # int64


@jit
def _walk(
    start: int, stop: int, records: np.ndarray, piece_tables: np.ndarray, bucket_by_men: np.ndarray, walked: Walked
) -> None:
    for at in range(start, stop):
        position = unpack(records[at])
        walked.score[at] = records[at]["score"]
        walked.result[at] = 0.5 + 0.5 * result_of(records[at])
        walked.bucket[at] = bucket_by_men[popcount(occupied(position))]
        for side in range(2):
            perspective = position.turn ^ side
            king = lowest_square(kings(position) & men(position, perspective))
            rows, count = walked.indices[side, at], 0
            for which in range(len(piece_tables)):
                table, squares = piece_tables[which, perspective, king], occupied(position)
                while squares:
                    square = lowest_square(squares)
                    squares &= squares - ONE
                    rows[count] = row = table[bit_at(position.black, square), piece_type(position, square) - 1, square]
                    count += row != NO_ROW
            rows[count:] = NO_ROW


def walk(records: np.ndarray, inputs: Inputs, threads: int = 1) -> Walked:
    """The features and targets of records whose positions are sound."""
    count = len(records)
    indices = np.empty((2, count, inputs.slots), np.int32)
    walked = Walked(indices, np.empty(count, np.float32), np.empty(count, np.float32), np.empty(count, np.int64))
    split(
        _walk,
        count,
        min(threads, count // _FEWEST_BY_THREAD),
        records,
        inputs.piece_tables,
        inputs.bucket_by_men,
        walked,
    )
    return walked
