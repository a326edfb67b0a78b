import signal
from itertools import islice
from pathlib import Path

import chess
import pytest

import nnue
from nnue.engine.positions import varied_positions
from nnue.netfile.convert import save_net
from tests.support.custom import config_of, lively_net, path_of
from tests.support.games import SAMPLE, golden
from tests.support.runs import net, signalled_at, summary, tiny
from tests.support.simple_engine import SimpleNet


def test_the_official_net_gives_the_engines_integers(official_net, tmp_path):
    rows, loaded = golden("eval-nn-ad9b42354671"), nnue.load_net(str(official_net))
    boards = [chess.Board(row["fen"]) for row in rows]
    found, expected = (
        loaded.evaluate_all(iter(boards)),
        [[int(row[key]) for row in rows] for key in ("psqt", "positional")],
    )
    assert [found.psqt.tolist(), found.positional.tolist()] == expected and len(loaded.evaluate_all([]).value) == 0
    assert loaded.evaluate(boards[7]) == found.value[7] == int((expected[0][7] + expected[1][7]) / 16)
    loaded.save(tmp_path / "a.ckpt")
    nnue.load_net(tmp_path / "a.ckpt").save(tmp_path / "a.nnue")
    assert (tmp_path / "a.nnue").read_bytes() == official_net.read_bytes()
    with pytest.raises(ValueError, match="read-only"):
        loaded.tensors["accumulator_bias"][:] = 0


def test_a_bare_file_opens_by_its_config(tmp_path):
    save_net(lively_net(config_of("plain")), path := tmp_path / "quantised.bin")
    ours, theirs = nnue.load_net(path, config=path_of("plain")), SimpleNet(path.read_bytes(), 32, 1)
    assert all(ours.evaluate(board) == theirs.evaluate(board) for board in islice(varied_positions(), 30))
    with pytest.raises(nnue.UserError, match="board 1 is an impossible position"):
        ours.evaluate_all([chess.Board(), chess.Board.empty()])


def test_training_is_the_commands(command):
    second = {"run": {"positions": 2000}, "optimizer": {"learning_rate": 1e-5, "frozen": ["pieces_weight"]}}
    flags = "--stages.2.run.positions", 2000, "--stages.2.optimizer.learning_rate", 1e-5
    command(*tiny("cli", "--run.positions", 4000, *flags, "--stages.2.optimizer.frozen", "pieces_weight"))
    (copy := Path("my [é], games.binpack")).write_bytes(SAMPLE.read_bytes())
    settings = {"run.positions": 4e3, "data": {"train": [copy]}, "stages": [{}, second], "run.seed": None}

    assert nnue.train("tiny.yaml", settings | {"run.time_limit_seconds": 0, "run.dir": "late"}).net is None
    with signalled_at(0, signal.SIGINT), pytest.raises(KeyboardInterrupt):
        nnue.train("tiny.yaml", settings)
    run = nnue.train(Path("tiny.yaml"), settings)
    assert run.net.read_bytes() == net("cli") and run.summary == summary(run.folder) and run.summary["steps"] == 12
    assert list(Path("runs").iterdir()) == [run.folder]
    with pytest.raises(nnue.UserError, match=r"did you mean run\.positions"):
        nnue.train("quickstart", {"positions": 1})
