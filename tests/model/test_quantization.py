import chess
import numpy as np
import pytest
import torch

from nnue.board.fen import board_records
from nnue.errors import UserError
from nnue.features.batch import Expander, as_boards
from nnue.model.initialization import initialize
from nnue.model.network import Network
from nnue.model.operations import Dense, evaluate
from nnue.model.presets import PRESETS, preset
from nnue.netfile.checkpoint import export_network
from nnue.training.clips import clips
from nnue.training.settings import build_config
from tests.support.games import random_game
from tests.support.nets import network_of, random_net

SMALL = preset("stockfish-small")


@pytest.mark.parametrize("value", [128 / 64, -129 / 64, float("nan")])
def test_export_refuses_a_value_out_of_range_and_names_its_tensor(value):
    manager = Network(SMALL).quantization
    with torch.no_grad():
        manager["dense0_weight"].own[3, 5] = manager["dense0_weight"].shared[0, 5] = value / 2
    with pytest.raises(UserError, match=r"dense0_weight can't be stored: \d+ of its values don't fit int8"):
        manager.export()


def test_clipping_leaves_the_whole_range_of_each_type():
    torch.manual_seed(0)
    manager = Network(SMALL).quantization
    with torch.no_grad():
        for parameter in manager.parameters():
            parameter.normal_(0, 1e7)
    manager.clip()
    exported = manager.export()
    for name in ("halfka_v2_hm_weight", "dense0_weight", "dense2_weight"):
        limits = torch.iinfo(exported[name].dtype)
        assert (exported[name].min(), exported[name].max()) == (limits.min, limits.max)


def test_every_int16_and_int8_survives_import():
    net = random_net(SMALL)
    net.tensors["halfka_v2_hm_weight"].flat[: 1 << 16] = np.arange(-(1 << 15), 1 << 15)
    net.tensors["dense2_weight"].flat[:] = np.arange(-128, 128)
    net.tensors["dense1_bias"].flat[:] = np.arange(4_000_000, 4_000_256)
    for name, exported in network_of(net).quantization.export().items():
        assert np.array_equal(exported.numpy(), net.tensors[name])


def test_an_integer_that_floats_cannot_hold_is_refused():
    net = random_net(SMALL)
    net.tensors["dense1_bias"][0, 0] = 2**30 + 1
    with pytest.raises(UserError, match="dense1_bias"):
        network_of(net)


@pytest.mark.parametrize("factorized", [True, False])
def test_a_new_nets_psqt_is_the_material(factorized):
    network = Network(SMALL, factorized)
    initialize(network.quantization, SMALL, seed=0)
    boards = [board for seed in range(5) for board, *_ in random_game(seed)]
    values = dict(zip(chess.PIECE_TYPES, [208, 781, 825, 1276, 2538, 0], strict=True))
    material = [
        sum(values[p.piece_type] * (1 if p.color == b.turn else -1) for p in b.piece_map().values()) for b in boards
    ]
    evaluation = export_network(network, b"").evaluate(board_records(boards))
    assert (evaluation.psqt / 16).tolist() == material
    assert np.abs(evaluation.value - material).max() < 100


@pytest.mark.parametrize("name", PRESETS)
def test_activations_are_live_at_step_0(sample_records, name):
    """What each dense layer receives is mostly neither 0 nor at its ceiling, and varies from position to position."""
    network = Network(preset(name))
    initialize(network.quantization, network.description, seed=3)
    net, description = export_network(network, b""), network.description
    batch = Expander(description.inputs, torch.device("cpu"), False)(as_boards(sample_records[::2000].copy()))
    table = np.concatenate([net.tensors[f"{features.name}_weight"] for features in description.inputs.sets])
    sums = [
        (table[side] * (side >= 0)[..., None]).sum(1) + net.tensors["accumulator_bias"]
        for side in batch.indices.numpy()
    ]

    def compute(node, *x):
        if not isinstance(node, Dense):
            return node.exact(np, *x)
        assert ((x[0] > 0) & (x[0] < 127)).mean() > 0.6, node.name
        assert (x[0].std(axis=0) > 0).mean() > 0.9, node.name
        return x[0] @ net.tensors[node.weight][0].T + net.tensors[node.bias][0]

    output = evaluate(description.head, {description.transformer: description.transformer.exact(np, *sums)}, compute)
    assert output.std() > 30


def test_hidden_limit_clips_the_hidden_layers_only():
    manager = Network(SMALL, clips=clips(build_config({"model.net": "small", "model.hidden_limit": 64}))).quantization
    for parameter in manager.parameters():
        parameter.data.fill_(-9)
    manager.clip()
    assert [int(manager.export()[f"dense{number}_weight"].min()) for number in range(3)] == [-64, -64, -128]
