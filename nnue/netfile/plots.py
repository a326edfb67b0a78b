"""The pictures of `nnue inspect --plots`."""

from collections.abc import Sequence
from pathlib import Path

import chess
import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from nnue.board.record import count_men
from nnue.data.sources import sample_positions
from nnue.features.feature_set import NO_ROW
from nnue.features.pieces import PieceFeatures
from nnue.features.walk import walk
from nnue.figures import chart, figure
from nnue.model.description import psqt_name, weight_name
from nnue.netfile.hazards import CHECKED_POSITIONS
from nnue.netfile.health import layer_inputs
from nnue.netfile.integer_net import IntegerNet
from nnue.netfile.pictures import board_rows, piece_squares
from nnue.netfile.piece_values import piece_values

_LINES = 12  # of boards in a picture
_BINS = 101
_VALUED_POSITIONS, _FEWEST_VALUED = 2048, 3
_PANELS_ACROSS = 4
_MEN = [f"{side}\n{name}" for side in ("own", "other") for name in chess.PIECE_NAMES[1:]]


def _boards(path: Path, title: str, table: np.ndarray, rows: np.ndarray, labels: Sequence[str]) -> None:
    with figure(path, 11, 1.1 + 0.8 * len(labels)) as drawn:
        axes = drawn.add_subplot(title=f"{title}, for White with its king on e1. Red is positive")
        axes.imshow(piece_squares(table, rows), extent=(0, len(_MEN), len(labels), 0))
        axes.set_xticks(np.arange(len(_MEN)) + 0.5, _MEN)
        axes.set_yticks(np.arange(len(labels)) + 0.5, labels)


def _plot_piece_squares(net: IntegerNet, features: PieceFeatures, stem: Path) -> None:
    rows = board_rows(features)
    present, compact = rows != NO_ROW, np.where(rows == NO_ROW, NO_ROW, np.arange(rows.size).reshape(rows.shape))
    weights = net.tensors[name := weight_name(features)][rows.ravel()]
    strongest = np.argsort(-weights[present.ravel()].std(axis=0), kind="stable")[:_LINES]
    labels = [f"column {each}" for each in strongest]
    _boards(Path(f"{stem}-weights.png"), f"{name}: the strongest columns", weights[:, strongest], compact, labels)
    if (name := psqt_name(features)) in net.tensors:
        buckets = np.unique(np.linspace(0, net.description.inputs.buckets - 1, _LINES).round().astype(int))
        psqt = net.tensors[name][rows][..., buckets] * present[..., None]
        means = psqt.sum(axis=(1, 2), keepdims=True) / present.sum(axis=(1, 2)).clip(min=1).reshape(-1, 1, 1, 1)
        table, labels = (psqt - means).reshape(rows.size, -1), [f"bucket {each}" for each in buckets]
        _boards(Path(f"{stem}-psqt.png"), f"{name}, less each board's mean", table, compact, labels)


def _plot_piece_values(net: IntegerNet, path: Path) -> None:
    records, inputs = sample_positions(_VALUED_POSITIONS), net.description.inputs
    groups = walk(records, inputs)[1] if inputs.buckets > 1 else (count_men(records) + 3) // 4 * 4
    across = "Bucket" if inputs.buckets > 1 else "Men on the board, up to"
    with chart(path, across, "Evaluation lost with one man (median)") as axes:
        for name, values in zip(chess.PIECE_NAMES[1:], piece_values(net, records).T, strict=False):
            found = {group: values[(groups == group) & ~np.isnan(values)] for group in np.unique(groups)}
            medians = {group: np.median(each) for group, each in found.items() if len(each) >= _FEWEST_VALUED}
            axes.plot(list(medians), list(medians.values()), "o-", label=name)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.axhline(0, color="grey", linewidth=0.5)
        axes.legend(frameon=False, loc="center left", bbox_to_anchor=(1, 0.5), reverse=True)


def _histogram(axes: Axes, tensor: np.ndarray) -> None:
    """Each bin of an integer tensor has as many integers."""
    low, high = float(tensor.min()), float(tensor.max())
    if tensor.dtype.kind == "f":
        counts, edges = np.histogram(tensor, _BINS, (low, high))
    else:
        step = (high - low) // _BINS + 1
        bins = int((high - low) // step + 1)
        counts, edges = np.histogram(tensor, bins, (low - 0.5, low - 0.5 + bins * step))
    axes.stairs(counts, edges, fill=True)
    axes.set(yscale="log", ylim=(0.5, max(2 * counts.max(), 20)))
    axes.xaxis.set_major_locator(MaxNLocator(4))


def _plot_histograms(net: IntegerNet, path: Path) -> None:
    lines = -(-len(net.tensors) // _PANELS_ACROSS)
    with figure(path, 3.2 * _PANELS_ACROSS, 2.4 * lines) as drawn:
        for number, (name, tensor) in enumerate(net.tensors.items(), 1):
            axes = drawn.add_subplot(lines, _PANELS_ACROSS, number)
            axes.set_title(f"{name}, {tensor.dtype}", fontsize="medium")
            _histogram(axes, tensor)


def _plot_neurons(net: IntegerNet, path: Path) -> None:
    layers = list(layer_inputs(net))
    with figure(path, 8, 0.5 + 2.2 * len(layers)) as drawn:
        for number, (name, zero, top) in enumerate(layers, 1):
            order = np.lexsort((top.mean(axis=0), -zero.mean(axis=0)))
            active, capped, edges = 1 - zero.mean(axis=0)[order], top.mean(axis=0)[order], np.arange(len(order) + 1)
            title = f"Into {name}: {np.sum(active == 0)} dead and {np.sum(capped == 1)} saturated, of {len(order)}"
            axes = drawn.add_subplot(len(layers), 1, number, title=title, xlim=(0, len(order)), ylim=(0, 1))
            axes.stairs(active, edges, fill=True, label="not zero")
            axes.stairs(capped, edges, fill=True, label="at the ceiling")
            axes.stairs(active == 0, edges, fill=True, label="dead", color="red", alpha=0.4)
        drawn.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False)
        drawn.supxlabel("Neurons, from the least active", fontsize="medium")
        drawn.supylabel(f"Share of {CHECKED_POSITIONS} positions", fontsize="medium")


def plot_net(net: IntegerNet, folder: Path) -> None:
    piece_sets = [each for each in net.description.inputs.sets if isinstance(each, PieceFeatures)]
    for number, features in enumerate(piece_sets, 1):
        _plot_piece_squares(net, features, folder / ("boards" + f"-{number}" * (number > 1)))
    _plot_piece_values(net, folder / "piece-values.png")
    _plot_histograms(net, folder / "histograms.png")
    _plot_neurons(net, folder / "neurons.png")
