"""What TensorBoard and the terminal say of a run's health, on nets whose faults are known."""

import io
import time

import numpy as np
import pytest
import torch
from matplotlib.image import imread

from nnue.board.record import RECORD, count_men
from nnue.data import shelf
from nnue.data.stream import Stream
from nnue.features.batch import as_boards, labels
from nnue.features.walk import walk
from nnue.netfile.convert import load_net
from nnue.training import pace
from nnue.training.stages import read_config
from tests.support.runs import before_each_call, checkpoint, curve, events, tiny


def last(tag):
    return curve("run", tag).popitem()[1]


def test_the_loss_by_bucket_is_that_of_the_exported_integers(command, tmp_path, device):
    command(*tiny("run", "--run.device", device))
    records = Stream(read_config("tiny.yaml").data, 0).held_out
    psqt, positional, _ = load_net(tmp_path / "run/final.bin").evaluate(records)
    expected, score = 1 / (1 + np.exp(-(psqt + positional) / 16 / 400)), labels(as_boards(records))[0].double().numpy()
    losses, bucket = (expected - 1 / (1 + np.exp(-score / 400))) ** 2, (count_men(records) - 2) // 8
    assert last("validation/loss") == pytest.approx(losses.mean(), rel=1e-3)
    for each in range(4):
        assert last(f"validation_by_bucket/{each}") == pytest.approx(losses[bucket == each].mean(), rel=1e-3)


def test_stuck_neurons_clipped_weights_and_pictures(command, device):
    command(*tiny("first", "--run.positions", 500))
    saved = checkpoint("first")
    weights = saved["nnue"]["weights"]
    weights["accumulator_bias.own"][0, :3] = -20  # three pairs, on both sides
    weights["hidden_bias.own"][:, :2], weights["hidden_bias.own"][:, 2] = 100, -100
    weights["hidden_weight.own"][0, :96] = 5  # of 4 * 8 * 48
    torch.save(saved, "start.ckpt")
    command(*tiny("run", "--run.start_from", "start.ckpt", "--optimizer.learning_rate", 0, "--run.device", device))
    assert (last("dead_neurons/into_hidden"), last("saturated_neurons/into_hidden")) == (6, 0)
    assert (last("dead_neurons/into_output"), last("saturated_neurons/into_output")) == (1, 2)
    assert 1 / 8 <= last("sparsity/into_output") < 6 / 8
    assert (last("weights_at_the_clip/hidden_weight"), last("weights_at_the_clip/pieces_weight")) == (1 / 16, 0)

    found = events("run")
    histogram = found.Histograms("weights/hidden_weight")[-1].histogram_value
    assert (histogram.num, histogram.max) == (4 * 8 * 48, 127 / 64)
    picture = imread(io.BytesIO(found.Images("piece_squares/pieces_psqt")[-1].encoded_image_string))
    (own_queen, own_pawn, their_queen) = (picture[30, 66 * board + 30, :3] for board in (4, 0, 10))
    assert picture.shape[:2] == (4 * 66, 12 * 66)
    assert own_queen[0] > own_queen[2] and their_queen[0] < their_queen[2] and own_pawn.sum() > own_queen.sum()


def test_rows_never_seen_are_those_that_no_batch_of_any_stage_had(command, device):
    batches = []
    with before_each_call(lambda _, call: batches.append(call.boards.cpu().flatten(0, 1).numpy())):
        command(*tiny("run", run={"positions": 1000, "device": device}, stages=[{}, {"optimizer.name": "ranger"}]))
    inputs, records = read_config("tiny.yaml").description.inputs, np.concatenate(batches)
    indices = walk(records.view(RECORD).reshape(-1), inputs)[0]
    unseen = 1 - len(np.unique(indices[indices >= 0])) / inputs.sets[0].used_rows.sum()
    assert 0.1 < unseen - 1e-6 < last("rows_never_seen/pieces") < unseen + 0.005  # a few positions give no gradient


@pytest.mark.parametrize("slow", [True, False])
def test_a_slow_loader_is_named(command, monkeypatch, slow):
    monkeypatch.setattr(pace, "_LEAST_SECONDS_TO_JUDGE", 0)
    split = shelf.split
    monkeypatch.setattr(shelf, "split", lambda *each: (time.sleep(0.3 * slow), split(*each)))
    said = "The loader is the limit" in command(*tiny("run", "--run.positions", 40_000, "--data.threads", 1))
    assert said == slow == (last("time/waiting_for_the_loader") > 0.15) and last("train/positions_per_second") > 0
