"""Every release and every official net, where they are at hand.

NNUE_TEST_NETS is a folder of official nets under their own names. NNUE_TEST_ENGINES is a folder of x86-64 AVX2 builds
(without VNNI) named by release, such as `15.1`, which can find their default nets.
"""

import hashlib
import os
from pathlib import Path

import chess
import pytest

from nnue.board.fen import board_records
from nnue.engine.printing import PRINTINGS
from nnue.model.presets import preset
from nnue.netfile.convert import load_net, save_net
from nnue.netfile.releases import RELEASES
from tests.support.games import ROOT, SAMPLE, golden
from tests.support.nets import random_net, saturating_net

pytestmark = pytest.mark.acceptance

NETS = sorted(path.stem.removeprefix("eval-") for path in (ROOT / "tests" / "golden").glob("eval-*.tsv"))
WITH_PADDING = "nn-1c0000000000"  # four bytes of its padding aren't zero, and a checkpoint holds no padding


def find(variable, name):
    path = Path(os.environ.get(variable, ""), name)
    return path if variable in os.environ and path.exists() else pytest.skip(f"{variable} has no {name}")


@pytest.mark.parametrize("name", NETS)
def test_official_net(command, tmp_path, name):
    path, rows = find("NNUE_TEST_NETS", f"{name}.nnue"), golden(f"eval-{name}")
    assert hashlib.sha256(path.read_bytes()).hexdigest().startswith(name[3:])
    command("serialize", path, "net.ckpt")
    command("serialize", "net.ckpt", "again.nnue")
    for file in (path, tmp_path / "net.ckpt", tmp_path / "again.nnue"):
        evaluation = load_net(file).evaluate(board_records(chess.Board(row["fen"]) for row in rows))
        assert evaluation.psqt.tolist() == [int(row["psqt"]) for row in rows]
        assert evaluation.positional.tolist() == [int(row["positional"]) for row in rows]
    again, original = (tmp_path / "again.nnue").read_bytes(), path.read_bytes()
    if name == WITH_PADDING:
        assert sum(a != b for a, b in zip(again, original, strict=True)) == 4
    else:
        assert again == original

    net = load_net(path).description.name
    still = "--optimizer.learning_rate", 0, "--run.positions", 1000, "--run.batch_size", 1000
    command("train", "--config", net, "--data.train", SAMPLE, "--run.start_from", path, *still, "--run.dir", "run")
    assert (tmp_path / "run/final.nnue").read_bytes()[-3_000_000:] == again[-3_000_000:]


@pytest.mark.parametrize(
    ("release", "net"), [(release, each.net) for release, both in PRINTINGS.items() for each in both]
)
def test_a_freshly_trained_net_agrees_with_its_release(command, request, release, net):
    engine = request.getfixturevalue("stockfish_19") if release == "19" else find("NNUE_TEST_ENGINES", release)
    flags = "--run.positions", 100_000, "--run.batch_size", 2048, "--optimizer.learning_rate", 0.002
    command("train", "--config", net, "--data.train", SAMPLE, *flags, "--run.dir", "run")
    assert "1000 of 1000" in command("verify", "run/final.nnue", "--engine", engine)


@pytest.mark.parametrize(("release", "stride"), [("14", 4), ("14.1", 32), ("15", 32), ("15.1", 4)])
def test_the_emulated_saturation_is_the_avx2_builds(command, tmp_path, monkeypatch, release, stride):
    name, engine = f"stockfish-{release}", find("NNUE_TEST_ENGINES", release)
    save_net(saturating_net(preset(name)), tmp_path / "a.nnue")
    assert "otherwise than predicted" in command.error("verify", "a.nnue", "--engine", engine)
    assert stride in RELEASES[name].saturating_builds.values()
    saturating = RELEASES[name]._replace(narrowing=RELEASES[name].narrowing._replace(saturation_stride=stride))
    monkeypatch.setitem(RELEASES, name, saturating)
    assert "1000 of 1000" in command("verify", "a.nnue", "--engine", engine)


def test_17_doubles_its_accumulators(command, tmp_path):
    net = random_net(preset("17"))
    net.tensors["accumulator_bias"][0, ::3] = 16_350
    save_net(net, tmp_path / "a.nnue")
    assert "accumulators wrap" in command("inspect", "a.nnue")
    assert "1000 of 1000" in command("verify", "a.nnue", "--engine", find("NNUE_TEST_ENGINES", "17.1"))
