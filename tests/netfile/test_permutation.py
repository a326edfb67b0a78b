import re

import numpy as np
import pytest

from nnue.netfile.convert import load_net
from nnue.netfile.permutation import permute, reorder
from tests.support.games import SAMPLE
from tests.support.nets import narrowed, random_net
from tests.support.steps import spread


@pytest.mark.parametrize("name", ["12", "15.1", "19"])
def test_any_order_gives_the_same_evaluations(sample_records, name):
    net, records = random_net(narrowed(name)), spread(sample_records, 300)
    other = reorder(net, np.random.default_rng(0).permutation(net.description.transformer.size // 2))
    assert not np.array_equal(other.tensors["accumulator_bias"], net.tensors["accumulator_bias"])
    assert np.array_equal(other.evaluate(records), net.evaluate(records))


def test_columns_that_are_zero_together_are_found(sample_records):
    """Each column has three copies, far apart. At best, a block is then zero as often as one input is."""
    net, records = random_net(narrowed("15.1", 128), seed=1), spread(sample_records, 2000)
    net.tensors["accumulator_bias"][:] = 20
    for name in ("accumulator_bias", "halfka_v2_hm_weight"):
        net.tensors[name][:] = net.tensors[name][:, np.arange(128) // 64 * 64 + np.arange(128) % 16]
    zero = np.mean([(values[net.description.transformer] == 0).mean() for _, values in net.layers(records)])
    _, before, after = permute(net, records)
    assert before < 0.5 * zero and after == pytest.approx(zero, abs=0.02)


def test_the_official_net_gains_and_the_engine_agrees(
    command, official_net, stockfish, tmp_path, sample_records, monkeypatch
):
    monkeypatch.setattr("nnue.cli.serialize._PERMUTE_POSITIONS", 2000)
    monkeypatch.setattr("nnue.engine.speed._BENCH", "bench 16 1 300 default nodes")
    out = command("serialize", official_net, "a.nnue", "--permute", SAMPLE, "--engine", stockfish)
    before, after = map(float, re.search(r"([\d.]+)% before, ([\d.]+)% after", out).groups())
    assert after > before + 5 and "nodes a second" in out
    records = spread(sample_records, 500)
    assert np.array_equal(load_net(tmp_path / "a.nnue").evaluate(records), load_net(official_net).evaluate(records))
