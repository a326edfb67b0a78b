import math

import numpy as np
import pytest

from nnue.engine.elo import Tally

OUTCOMES = [[-1, -1], [-1, 0], [1, -1], [0, 1], [1, 1]]


def tally_of(pairs):
    tally = Tally()
    for results, count in zip(OUTCOMES, pairs, strict=True):
        for _ in range(count):
            tally.add(results, [0, 0])
    return tally


def test_against_the_formula():
    scores = np.repeat([0, 0.25, 0.5, 0.75, 1], [20, 110, 220, 130, 40])
    bounds = scores.mean() + 1.959964 * scores.std() / len(scores) ** 0.5 * np.array([0, -1, 1])
    tally = tally_of([20, 110, 220, 130, 40])
    assert tally.estimate == pytest.approx(-400 * np.log10(1 / bounds - 1))
    assert (tally.wins, tally.draws, tally.losses) == (430, 240, 370)
    assert tally_of([0, 0, 50, 0, 50]).estimate.elo == pytest.approx(190.85, abs=0.01)


@pytest.mark.parametrize("count", [5, 30, 200])
@pytest.mark.parametrize(
    "chances", [[0.05, 0.2, 0.4, 0.25, 0.1], [0, 0, 0.02, 0.05, 0.93], [0.01, 0.02, 0.9, 0.02, 0.05]]
)
def test_the_interval_holds_the_truth(chances, count):
    truth = -400 * math.log10(1 / (np.arange(5) / 4 @ chances) - 1)
    found = [tally_of(each).estimate for each in np.random.default_rng(0).multinomial(count, chances, 400)]
    assert np.mean([each.low <= truth <= each.high for each in found]) > 0.88


def test_pairs_that_all_end_alike_leave_doubt():
    won, even = tally_of([0, 0, 0, 0, 100]), tally_of([0, 0, 3, 0, 0])
    assert str(won).startswith("Elo +inf (95%: +606.") and "+200 =0 -0" in str(won)
    assert even.estimate.elo == 0 and even.estimate.low < -200 and even.estimate.high > 200
