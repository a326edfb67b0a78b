"""Noticing scores that only fill a place, as in minimised binpacks. Without its move, such a score looks real."""

import numpy as np

from nnue.board.bits import as_int
from nnue.board.position import is_capture
from nnue.board.record import NO_SCORE, UNSCORED, unpack
from nnue.jit import jit

_FEWEST_CAPTURES = 20
_ZERO_SHARE, _TIMES_AS_OFTEN = 0.5, 3  # of captures, and compared with quiet moves


@jit
def _count(records: np.ndarray, counts: np.ndarray) -> int:
    sentinels = 0
    for record in records:
        score, move = as_int(record["score"]), as_int(record["move"])
        sentinels += (abs(score) == NO_SCORE) & (record["flags"] & UNSCORED == 0)
        counts[as_int(is_capture(unpack(record), move)), as_int(score == 0)] += abs(score) != NO_SCORE
    return sentinels


class Filler:
    def __init__(self) -> None:
        self.cause = ""
        """Why the records so far seem to hold filler, if they do."""
        self._counts = np.zeros((2, 2), np.int64)

    def add(self, records: np.ndarray) -> None:
        """Each few captures are judged apart, as a file may be joined from several."""
        sentinels = _count(records, self._counts)
        quiet, captures = self._counts[:, 1] / self._counts.sum(axis=1).clip(min=1)
        if self._counts[1].sum() >= _FEWEST_CAPTURES:
            self._counts[:] = 0
            if captures > _ZERO_SHARE and (captures > _TIMES_AS_OFTEN * quiet or captures == 1 > quiet):
                self.cause = "positions with a capture have the filler score 0"
        if sentinels and not self.cause:
            self.cause = f"some positions have the filler score {NO_SCORE}"
