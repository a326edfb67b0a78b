"""Pictures of `Statistics`."""

from pathlib import Path

import numpy as np

from nnue.data.stats import SCORES, Statistics
from nnue.figures import chart

_BINS = 61


def plot_statistics(statistics: Statistics, buckets: list[int], folder: Path) -> None:
    summary, labels = statistics.summary(), statistics.ordinary.sum(axis=1)
    step = max([_BINS, *(2.4 * abs(score) for score in summary["score_percentiles"].values())]) // _BINS
    edges = (np.arange(_BINS + 1) - _BINS / 2) * step + 0.25
    binned = np.stack([np.histogram(SCORES, edges, weights=column)[0] for column in labels.T], axis=1)
    with chart(folder / "scores.png", "Score for the side to move, without mates", "Positions") as axes:
        axes.stairs(binned.sum(axis=1), edges, fill=True)
    with chart(folder / "results.png", "Result for the side to move", "Positions") as axes:
        axes.bar(["Loss", "Draw", "Win", "None"], [summary[key] for key in ("losses", "draws", "wins", "no_result")])
    with chart(folder / "men.png", "Men on the board", "Positions") as axes:
        axes.bar(range(2, len(statistics.men)), statistics.men[2:])
    with chart(folder / "buckets.png", "Bucket", "Positions") as axes:
        axes.bar(range(len(buckets)), buckets)
    if summary["best_scale"]:
        with chart(folder / "score-and-result.png", "Score for the side to move", "Mean result") as axes:
            middles, games = (edges[1:] + edges[:-1]) / 2, binned[:, :3].sum(axis=1)
            axes.plot(
                middles[games > 0], (binned[:, :3] @ [0, 0.5, 1])[games > 0] / games[games > 0], "o", label="Data"
            )
            curve = 0.5 + 0.5 * np.tanh(middles / (2 * summary["best_scale"]))
            axes.plot(middles, curve, label=f"sigmoid(score / {summary['best_scale']:g})")
            axes.legend(frameon=False)
