"""That trained nets play well, in Stockfish 15.1."""

import re
import shutil
from pathlib import Path

import pytest

import nnue
from nnue.model.presets import preset
from nnue.netfile.convert import load_net, save_net
from nnue.netfile.health import input_health
from tests.support.nets import material_net

pytestmark = pytest.mark.acceptance


def interval(command, *arguments):
    out = command("match", *arguments)
    command.report(out)
    return [float(each) for each in re.search(r"95%: (\S+) to (\S+)\)", out).groups()]


def test_a_trained_net_beats_piece_values_by_300_elo(command, stockfish, shared_data):
    data = {"train": shared_data / "selfplay-10m.binpack"}
    run = nnue.train("stockfish-15.1", {"data": data, "run": {"positions": 1e7, "batch_size": 4096}})
    save_net(material_net(preset("stockfish-15.1")), Path("material.nnue"))
    assert interval(command, run.net, "material.nnue", "--engine", stockfish, "--release", 15.1)[0] > 300


def test_fine_tuning_the_official_net_on_its_own_evaluations_loses_nothing(
    command, stockfish, official_net, shared_data
):
    command(
        "data", "relabel", shared_data / "selfplay-10m.binpack", "own.binpack", "--net", official_net, "--first", 1e6
    )
    settings = {"data.train": "own.binpack", "optimizer.learning_rate": 1e-5}
    run = nnue.train("stockfish-15.1", settings | {"run": {"positions": 2e6, "start_from": official_net}})
    before, after = load_net(official_net).tensors, load_net(run.net).tensors
    assert any((before[name] != after[name]).any() for name in before)
    assert interval(command, run.net, official_net, "--engine", stockfish, "--games", 1000)[1] > 0


@pytest.mark.parametrize("seed", range(10))
def test_the_quickstart_learns_from_any_seed(command, seed):
    run = nnue.train("quickstart", {"run.seed": seed})
    start, end = (run.summary[key] for key in ("validation_loss_start", "validation_loss"))
    net = load_net(run.net)
    dead = [
        each.dead / layer.source.size for each, layer in zip(input_health(net), net.description.layers, strict=True)
    ]
    command.report(f"Seed {seed}: from {start:.5f} to {end:.5f}; dead by layer: {[f'{each:.1%}' for each in dead]}")
    assert end < 0.8 * start and max(dead) < 0.25
    shutil.rmtree(run.folder)
