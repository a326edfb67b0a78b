"""The engine's narrow integers. Debian's build shows the wrapping; the acceptance tests show the rest."""

import numpy as np
import pytest
import torch

from nnue.features.walk import walk
from nnue.model.presets import preset
from nnue.netfile.arithmetic import ExactNet, Narrowing, saturation_sums
from nnue.netfile.checkpoint import write_net
from nnue.netfile.convert import save_net
from nnue.netfile.hazards import checked_positions, count_differences, find_differences, worst_cases
from tests.support.nets import narrowed, random_net, saturating_net


def wrapping_accumulators(description, bias=32_700):
    net = random_net(description)
    net.tensors["accumulator_bias"][0, ::3] = bias
    return net


def wrapping_skip(description):
    net = random_net(description)
    net.tensors["dense0_bias"][:, 15] = 223_000
    return net


@pytest.mark.parametrize(
    ("make", "words"), [(wrapping_accumulators, "accumulators wrap"), (wrapping_skip, "skip's product")]
)
def test_eval_wraps_as_the_engine_does_and_export_refuses(command, stockfish, tmp_path, make, words):
    net = make(preset("15.1"))
    save_net(net, tmp_path / "a.nnue")
    assert "300 of 300" in command("verify", "a.nnue", "--engine", stockfish, "--positions", 300)
    assert words in command("inspect", "a.nnue").splitlines()[-1]
    write_net(net, tmp_path / "a.ckpt")
    assert words in command.error("serialize", "a.ckpt", "b.nnue")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.ckpt", "a.nnue"]


def test_17_and_the_small_net_have_half_the_room():
    found = {
        name: bool(find_differences(wrapping_accumulators(narrowed(name), 16_370)))
        for name in ("16.1", "17", "small", "18")
    }
    assert found == {"16.1": False, "17": True, "small": True, "18": False}


def test_only_14_to_15_1_saturate_and_not_within_64():
    found = {
        name: " ".join(find_differences(saturating_net(narrowed(name, 128))))
        for name in ("12", "14", "15", "15.1", "16")
    }
    assert [name for name, words in found.items() if "AVX2" in words] == ["14", "15", "15.1"]
    limited = saturating_net(narrowed("15.1", 128), limit=64)
    assert not find_differences(limited)
    assert all(bound.is_safe for bound in worst_cases(limited) if "four" in bound.name)


def test_which_four_products_meet():
    assert saturation_sums(np, 1 << np.arange(8), 4).tolist() == [0b00110011, 0b11001100]
    assert saturation_sums(np, 1 << np.arange(6), 4).tolist() == [0b110011, 0b1100]


def test_pytorch_counts_what_numpy_counts(device):
    net = saturating_net(narrowed("15.1", 128))
    tensors = {name: torch.from_numpy(tensor).to(device) for name, tensor in net.tensors.items()}
    indices, bucket = (torch.from_numpy(each).to(device) for each in walk(checked_positions(), net.description.inputs))
    exact = ExactNet(torch, net.description, tensors)
    assert count_differences(exact, [(exact.accumulators(indices), bucket)]) == find_differences(net) != {}


@pytest.mark.parametrize("name", ["12", "15.1", "19"])
def test_no_position_exceeds_the_bounds(name):
    net = random_net(narrowed(name))
    bounds = {bound.name: bound.worst for bound in worst_cases(net)}
    indices, bucket = walk(checked_positions(), net.description.inputs)
    sums = net.exact.accumulators(indices)
    values = net.exact.head(sums, bucket, Narrowing())
    seen = {"accumulator": abs(sums).max()} | {layer.name: abs(values[layer]).max() for layer in net.description.layers}
    for key, largest in seen.items():
        assert largest <= bounds[key] < 50 * largest, key


def test_the_accumulators_bound_is_reached_when_all_weights_are_equal():
    net = random_net(narrowed("small"))
    net.tensors["halfka_v2_hm_weight"][:], net.tensors["accumulator_bias"][:] = -7, -3
    assert worst_cases(net)[0] == ("accumulator", 32 * 7 + 3, 16384)
