"""From a file's scores and results to those that a net is trained on."""

from collections.abc import Iterable

import numpy as np

from nnue.board.bits import as_int
from nnue.board.record import DOUBTFUL, MATE, NO_RESULT, NO_SCORE, pack_flags
from nnue.data.config import CENTIPAWNS
from nnue.jit import jit

DECISIVE = 29_000
"""From here on a score is a mate or a tablebase's result in every engine's numbers, and has no unit."""
_MATES = (32_400, 32_767)  # from which other engines count a mate's plies
_FURTHEST_MATE = 245


def common_unit(units: Iterable[float], otherwise: float = CENTIPAWNS) -> float:
    distinct = set(units)
    return distinct.pop() if len(distinct) == 1 else otherwise


@jit
def rescale(records: np.ndarray, factor: float) -> None:
    for record in records:
        if abs(as_int(record["score"])) < DECISIVE:
            record["score"] = min(max(np.rint(record["score"] * factor), 1 - DECISIVE), DECISIVE - 1)


@jit
def standardize(records: np.ndarray) -> None:
    """Mates and missing scores become Stockfish's, and doubtful results go."""
    for record in records:
        size, sign = abs(as_int(record["score"])), -1 if record["score"] < 0 else 1
        if size == NO_SCORE:
            record["score"] = NO_SCORE
        elif size > MATE:
            plies = _MATES[0 if size <= _MATES[0] else 1] - size
            record["score"] = sign * (MATE - min(max(plies, 0), _FURTHEST_MATE))
        if record["flags"] & DOUBTFUL:
            record["flags"] |= pack_flags(0, NO_RESULT)
