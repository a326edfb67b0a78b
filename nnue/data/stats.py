"""What data files hold, before any filter. Scores are as stored, and all is for the side to move."""

from typing import Any

import numpy as np

from nnue.board.bits import as_int, popcount
from nnue.board.position import MOST_MEN, occupied
from nnue.board.record import NO_SCORE, TEXT_MATE, UNSCORED, result_of, unpack
from nnue.data.filler import Filler
from nnue.data.labels import DECISIVE
from nnue.jit import jit

SCORES = np.arange(-(1 << 15), 1 << 15)
_MATE, _ABSENT = range(2)
_CERTAIN = 4  # standard errors
_FEWEST_FITTED = 20
_QUANTILES = (1, 10, 25, 50, 75, 90, 99)


@jit
def _count(records: np.ndarray, labels: np.ndarray, others: np.ndarray, men: np.ndarray) -> None:
    for record in records:
        turn, result = record["flags"] & 1, result_of(record) + 1
        if record["flags"] & (TEXT_MATE | UNSCORED):
            others[_MATE if record["flags"] & TEXT_MATE else _ABSENT, turn, result] += 1
        else:
            labels[as_int(record["score"]) + (1 << 15), turn, result] += 1
        men[popcount(occupied(unpack(record)))] += 1


class Statistics:
    def __init__(self) -> None:
        self.labels = np.zeros((len(SCORES), 2, 4), np.int64)
        """By score, the side to move, and loss, draw, win or no result."""
        self.men = np.zeros(MOST_MEN + 1, np.int64)
        self.filler = Filler()
        self._others = np.zeros((2, 2, 4), np.int64)

    def add(self, records: np.ndarray) -> None:
        _count(records, self.labels, self._others, self.men)
        self.filler.add(records)

    @property
    def ordinary(self) -> np.ndarray:
        """`labels` without mates and sentinels."""
        return self.labels * (np.abs(SCORES) < DECISIVE)[:, None, None]

    def best_scale(self) -> float | None:
        """The K for which sigmoid(score / K) predicts the results with the least squared error."""
        counts = self.ordinary.sum(axis=1)[:, :3]
        scores, counts = SCORES[counts.any(axis=1)], counts[counts.any(axis=1)]
        if counts.sum() < _FEWEST_FITTED or self._agreement(slice(None)) <= 0:
            return None

        def error(scale: float) -> float:
            return float((counts * (0.5 * np.tanh(scores / (2 * scale))[:, None] - [-0.5, 0, 0.5]) ** 2).sum())

        low, high = 1.0, 100_000.0
        for _ in range(4):
            grid = np.geomspace(low, high, 21)
            best = int(np.argmin([error(scale) for scale in grid]))
            low, high = grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)]
        return round(float(grid[best]), 1)

    def warnings(self) -> list[str]:
        found = [f"{cause}: keep the default filters on" for cause in [self.filler.cause] if cause]
        white, black = (self._agreement(slice(turn, turn + 1)) < -_CERTAIN for turn in range(2))
        if white != black and self._agreement(slice(1, 2) if white else slice(1)) > 0:
            where = "White" if white else "Black"
            found.append(f"scores and results look opposed with {where} to move: they may be in different views")
        elif white or black or self._agreement(slice(None)) < -_CERTAIN:
            found.append("scores and results look opposed: the side with the better score loses more often")
        return found

    def summary(self) -> dict[str, Any]:
        by_score, outcomes = self.labels.sum(axis=(1, 2)), self.labels.sum(axis=0) + self._others.sum(axis=0)
        ordinary = self.ordinary.sum(axis=(1, 2))
        quantiles = SCORES[np.searchsorted(ordinary.cumsum(), np.array(_QUANTILES) / 100 * ordinary.sum())]
        losses, draws, wins, unknown = outcomes.sum(axis=0).tolist()
        sentinels = int(by_score[np.abs(SCORES) == NO_SCORE].sum())
        return {
            "positions": int(self.men.sum()),
            "score_sum": int(by_score @ SCORES),
            "score_abs_sum": int(by_score @ np.abs(SCORES)),
            "numeric_scores": int(by_score.sum()),
            "sentinels": sentinels,
            "decisive_scores": int(by_score.sum() - ordinary.sum()) - sentinels,
            "text_mates": int(self._others[_MATE].sum()),
            "no_score": int(self._others[_ABSENT].sum()),
            "wins": wins,
            "draws": draws,
            "losses": losses,
            "no_result": unknown,
            "black_to_move": int(outcomes[1].sum()),
            "score_percentiles": dict(zip(map(str, _QUANTILES), quantiles.tolist(), strict=True))
            if ordinary.any()
            else {},
            "men": self.men.tolist(),
            "best_scale": self.best_scale(),
        }

    def _agreement(self, turns: slice) -> float:
        """In standard errors: how much more often the side with the better score wins than loses."""
        counts = self.ordinary[:, turns].sum(axis=1)
        return float(
            np.sign(SCORES) @ (counts[:, 2] - counts[:, 0]) / np.sqrt(max(counts[SCORES != 0][:, ::2].sum(), 1))
        )
