"""Pictures of `Statistics`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nnue.data.stats import SCORES, Statistics
from nnue.files import write_atomically

_BINS = 61


@contextmanager
def _picture(path: Path, across: str, up: str = "Positions") -> Iterator[Axes]:
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    yield axes
    axes.set(xlabel=across, ylabel=up)
    axes.spines[["top", "right"]].set_visible(False)
    with write_atomically(path) as file:
        figure.savefig(file, format="png", dpi=120)


def plot_statistics(statistics: Statistics, buckets: list[int], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    summary, labels = statistics.summary(), statistics.ordinary.sum(axis=1)
    step = max([_BINS, *(2.4 * abs(score) for score in summary["score_percentiles"].values())]) // _BINS
    edges = (np.arange(_BINS + 1) - _BINS / 2) * step + 0.25
    binned = np.stack([np.histogram(SCORES, edges, weights=column)[0] for column in labels.T], axis=1)
    with _picture(folder / "scores.png", "Score for the side to move, without mates") as axes:
        axes.stairs(binned.sum(axis=1), edges, fill=True)
    with _picture(folder / "results.png", "Result for the side to move") as axes:
        axes.bar(["Loss", "Draw", "Win", "None"], [summary[key] for key in ("losses", "draws", "wins", "no_result")])
    with _picture(folder / "men.png", "Men on the board") as axes:
        axes.bar(range(2, len(statistics.men)), statistics.men[2:])
    with _picture(folder / "buckets.png", "Bucket") as axes:
        axes.bar(range(len(buckets)), buckets)
    if summary["best_scale"]:
        with _picture(folder / "score-and-result.png", "Score for the side to move", "Mean result") as axes:
            middles, games = (edges[1:] + edges[:-1]) / 2, binned[:, :3].sum(axis=1)
            axes.plot(
                middles[games > 0], (binned[:, :3] @ [0, 0.5, 1])[games > 0] / games[games > 0], "o", label="Data"
            )
            curve = 0.5 + 0.5 * np.tanh(middles / (2 * summary["best_scale"]))
            axes.plot(middles, curve, label=f"sigmoid(score / {summary['best_scale']:g})")
            axes.legend(frameon=False)
