"""A match's result, and the logistic Elo that it gives. A pair of games is one sample, as they share an opening."""

import math
from dataclasses import dataclass, field
from statistics import NormalDist
from typing import NamedTuple

_CONFIDENCE = 0.95
_PAIR_SCORES = (0, 0.25, 0.5, 0.75, 1)


class Estimate(NamedTuple):
    """With its 95% interval. Any of them may be infinite."""

    elo: float
    low: float
    high: float


def _elo(score: float) -> float:
    return 400 * math.log10(score / (1 - score)) if 0 < score < 1 else math.copysign(math.inf, score - 0.5)


@dataclass
class Tally:
    """For the first of the two players."""

    pairs: list[int] = field(default_factory=lambda: [0] * len(_PAIR_SCORES))
    """How many gave it 0, 0.5, 1, 1.5 and 2 points."""
    wins: int = 0
    draws: int = 0
    losses: int = 0
    time_forfeits: list[int] = field(default_factory=lambda: [0, 0])
    """Its own, and its opponent's."""

    def add(self, results: list[int], time_forfeits: list[int]) -> None:
        """A pair's. Each result is 1, 0 or -1."""
        self.pairs[sum(results) + 2] += 1
        self.wins += results.count(1)
        self.draws += results.count(0)
        self.losses += results.count(-1)
        self.time_forfeits = [sum(each) for each in zip(self.time_forfeits, time_forfeits, strict=True)]

    @property
    def games(self) -> int:
        return self.wins + self.draws + self.losses

    @property
    def score(self) -> float:
        return (self.wins + self.draws / 2) / self.games

    @property
    def estimate(self) -> Estimate:
        count, mean = sum(self.pairs), self.score
        variance = sum(n * (score - mean) ** 2 for n, score in zip(self.pairs, _PAIR_SCORES, strict=True)) / count
        normal = NormalDist().inv_cdf((1 + _CONFIDENCE) / 2) * math.sqrt(variance / count)
        # Pairs that all end alike have no variance, but an outcome that never came may still have this chance.
        unseen = 1 - (1 - _CONFIDENCE) ** (1 / count)
        below, above = max(normal, unseen * mean), max(normal, unseen * (1 - mean))
        return Estimate(_elo(mean), _elo(mean - below), _elo(mean + above))

    def __str__(self) -> str:
        elo, low, high = self.estimate
        error = f" +/- {(high - low) / 2:.1f}" if math.isfinite(high - low) else ""
        return (
            f"Elo {elo:+.1f}{error} (95%: {low:+.1f} to {high:+.1f}); {self.games} games, "
            f"+{self.wins} ={self.draws} -{self.losses}, {self.score:.1%}; pairs {self.pairs}"
        )
