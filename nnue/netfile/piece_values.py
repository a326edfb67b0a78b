"""What a net makes of each kind of man, whether or not it has a PSQT."""

import numpy as np

from nnue.board.position import PAWN, QUEEN
from nnue.board.record import copy_records
from nnue.netfile.integer_net import IntegerNet

_PLANES = "type0", "type1", "type2"


def piece_values(net: IntegerNet, records: np.ndarray) -> np.ndarray:
    """[positions, pawn to queen]: the evaluation that a side loses with one such man, or NaN where there is none.

    The man is the side to move's in even positions and the other's in odd ones. Rooks that may castle stay.
    """
    whole, values = net.evaluate(records).value, np.full((len(records), QUEEN), np.nan)
    is_movers = np.arange(len(records)) % 2 == 0
    colour = np.where(is_movers == (records["flags"] & 1), records["black"], ~records["black"])
    generator = np.random.default_rng(0)
    for piece in range(PAWN, QUEEN + 1):
        planes = [records[plane] if piece >> bit & 1 else ~records[plane] for bit, plane in enumerate(_PLANES)]
        men = np.bitwise_and.reduce([colour, *planes])
        squares = men[:, None] >> np.arange(64, dtype=np.uint64) & 1
        chosen = np.uint64(1) << (squares * (1 + generator.random(squares.shape))).argmax(axis=1).astype(np.uint64)
        fewer, has = copy_records(records), men != 0
        for plane in ("black", *_PLANES):
            fewer[plane] &= ~chosen
        values[has, piece - PAWN] = (whole[has] - net.evaluate(fewer[has]).value) * np.where(is_movers[has], 1, -1)
    return values
