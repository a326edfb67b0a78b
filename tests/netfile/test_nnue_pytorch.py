"""Checkpoints laid out as nnue-pytorch's, built here from a known net."""

from argparse import Namespace

import numpy as np
import pytest
import torch

from nnue.errors import UserError
from nnue.model.presets import preset
from nnue.netfile.convert import load_net
from tests.support.nets import random_net
from tests.support.steps import spread


class Touches:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def floats(net):
    tensors = {name: torch.tensor(net.tensors[name]) / spec.scale for name, spec in net.description.tensors.items()}
    sets = [features.name for features in net.description.inputs.sets]
    tables = [torch.cat([tensors[f"{name}_weight"], tensors[f"{name}_psqt"]], dim=1) for name in sets]
    return tensors, tables, torch.nn.functional.pad(tensors["accumulator_bias"][0], (0, 8))


def dense_layers(tensors, own_names, shared_name):
    state = {}
    for number, name in enumerate(own_names):
        for part in ("weight", "bias"):
            tensor = tensors[f"dense{number}_{part}"]
            if number == 0:
                state[f"{shared_name}.{part}"] = shared = 0.1 * torch.randn(tensor.shape[1:])
                tensor = tensor - shared
            state[f"{name}.{part}"] = tensor.flatten(0, 1)
    return state


def kings_apart(table):
    """[32, 768, width]: the own king's one row moves to its own plane."""
    buckets = table.view(32, 704, -1)
    apart = torch.cat([buckets[:, :640], torch.zeros_like(buckets[:, 640:]), buckets[:, 640:]], dim=1)
    for bucket in range(32):
        king = 8 * (7 - bucket // 4) + 7 - bucket % 4
        apart[bucket, 640 + king], apart[bucket, 704 + king] = buckets[bucket, 640 + king], 0.3
    return apart


def layout_of_2026(net):
    tensors, (*others, pieces), bias = floats(net)
    virtual = 0.1 * torch.randn(768, pieces.shape[1])
    state = {f"input.features.{number}.weight": table for number, table in enumerate(others)}
    state[f"input.features.{len(others)}.weight"] = (kings_apart(pieces) - virtual).flatten(0, 1)
    state |= {f"input.features.{len(others)}.virtual_weight": virtual, "input.bias": bias}
    state |= dense_layers(
        tensors, [f"layer_stacks.{name}.linear" for name in ("l1", "l2", "output")], "layer_stacks.l1.factorized_linear"
    )
    return {f"model.{key}": value for key, value in state.items()} | {"optimizer_state_dict": {"state": {}}}


def layout_of_2023(net):
    tensors, (pieces,), bias = floats(net)
    virtual, rows = 0.1 * torch.randn(768, pieces.shape[1]), torch.arange(len(pieces))
    man, bucket = rows % 704, rows // 704
    enemy_king = (man >= 640) & (man - 640 != 8 * (7 - bucket // 4) + 7 - bucket % 4)
    state = {"input.weight": torch.cat([pieces - virtual[man + 64 * enemy_king], virtual]), "input.bias": bias}
    return state | dense_layers(
        tensors, [f"layer_stacks.{name}" for name in ("l1", "l2", "output")], "layer_stacks.l1_fact"
    )


@pytest.mark.parametrize(
    ("name", "layout"),
    [("19", layout_of_2026), ("small", layout_of_2026), ("15", layout_of_2023), ("15.1", layout_of_2023)],
)
def test_weights_come_through_and_no_pickled_code_runs(tmp_path, sample_records, name, layout):
    torch.manual_seed(0)
    net, records = random_net(preset(name)), spread(sample_records, 300)
    torch.save(
        {"state_dict": layout(net), "hyper_parameters": [Touches(tmp_path / "ran"), Namespace(lr=np.float64(1))]},
        tmp_path / "a.ckpt",
    )
    opened = load_net(tmp_path / "a.ckpt")
    assert opened.description.name == net.description.name
    assert np.array_equal(opened.evaluate(records), net.evaluate(records))
    assert not (tmp_path / "ran").exists()


def test_another_architecture_is_refused_with_its_shapes(tmp_path):
    state = layout_of_2023(random_net(preset("small"))) | {"layer_stacks.l2.weight": torch.zeros(512, 30)}
    torch.save({"state_dict": state}, tmp_path / "a.ckpt")
    with pytest.raises(UserError, match=r"not for a released Stockfish.*l2.weight \[512, 30\]"):
        load_net(tmp_path / "a.ckpt")
