from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.image import imread

from nnue.data.sources import sample_positions
from nnue.model.presets import PIECE_VALUES
from nnue.netfile.convert import export_net
from nnue.netfile.piece_values import piece_values
from nnue.netfile.plots import plot_net
from tests.support.custom import config_of, lively_net
from tests.support.games import to_board
from tests.support.nets import material_net, narrowed


@pytest.fixture
def figures(monkeypatch):
    drawn = []
    monkeypatch.setattr(Figure, "savefig", lambda figure, *_, **__: drawn.append(figure))
    return drawn


def test_a_net_of_piece_values_gives_them_back():
    records = sample_positions(200)
    values = piece_values(material_net(narrowed("stockfish-15.1")), records)
    for number, (record, row) in enumerate(zip(records, values, strict=True)):
        board = to_board(record)
        men = [board.pieces_mask(piece, board.turn ^ number % 2) & ~board.castling_rights for piece in range(1, 6)]
        np.testing.assert_array_equal(row, np.where(np.array(men, np.uint64) > 0, PIECE_VALUES, np.nan))


def test_the_pictures_show_the_net(figures, tmp_path):
    net = material_net(narrowed("stockfish-15.1"))
    net.tensors["accumulator_bias"][0, 3:] = 50
    net.tensors["halfka_v2_hm_weight"][net.description.inputs.sets[0].table[0, 0, 4, 1, 3, 56], 17] = 9
    plot_net(net, tmp_path)
    weights, _, values, histograms, neurons = figures

    assert weights.axes[0].get_yticklabels()[0].get_text() == "column 17"
    line = np.split(weights.axes[0].images[0].get_array(), 12)[0]
    down, across = np.nonzero((line[..., 0] > 150) & (line[..., 1] < 100))
    assert {*(12 * across // line.shape[1])} == {9} and down.max() < len(line) / 7  # Black's rook, on a8
    assert [set(each.get_ydata()) for each in values.axes[0].lines[:5]] == [{value} for value in PIECE_VALUES]
    assert [axes.patches[0].get_data().values.sum() for axes in histograms.axes] == [
        each.size for each in net.tensors.values()
    ]
    assert neurons.axes[0].get_title() == "Into dense0: 6 dead and 0 saturated, of 64"


@pytest.mark.parametrize("name", ["plain", "functions"])
def test_inspect_writes_them(command, name):
    export_net(lively_net(config_of(name)), Path("net.bin"), Path("lively"))
    command("inspect", "net.bin", "--plots", "new/folder")
    pictures = {path.stem: imread(path) for path in Path("new/folder").iterdir()}
    assert {"boards-weights", "piece-values", "histograms", "neurons"} <= pictures.keys()
    assert all(each.std() > 0.05 for each in pictures.values())
