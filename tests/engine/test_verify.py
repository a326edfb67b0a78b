from itertools import islice

import pytest

from nnue.engine import verify
from nnue.engine.positions import varied_positions
from nnue.model.presets import preset
from nnue.netfile.convert import load_net, save_net
from tests.support.nets import random_net


@pytest.fixture(scope="module")
def net_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("a  folder") / "net; quit.nnue"
    save_net(random_net(preset("stockfish-15.1")), path)
    return path


def test_a_random_net_agrees_with_the_real_engine(command, stockfish, net_file):
    assert "1000 of 1000 positions agree with Stockfish 15.1" in command("verify", net_file, "--engine", stockfish)


def test_positions_reach_every_bucket():
    boards = list(islice(varied_positions(), 1000))
    assert min(sum((len(board.piece_map()) - 1) // 4 == bucket for board in boards) for bucket in range(8)) > 30


def test_one_wrong_bias_in_one_bucket_fails(command, stockfish, net_file, monkeypatch):
    net = load_net(net_file)
    net.tensors["dense2_bias"][3] += 16  # one internal unit
    monkeypatch.setattr("nnue.netfile.convert.load_net", lambda *_: net)
    assert "otherwise than predicted" in command.error("verify", net_file, "--engine", stockfish)
    assert "predicted" in command.out


def test_a_random_net_agrees_with_stockfish_19(command, stockfish_19, tmp_path):
    save_net(random_net(preset("19")), tmp_path / "a.nnue")
    assert "1000 of 1000 positions agree" in command("verify", "a.nnue", "--engine", stockfish_19)


def test_an_engine_that_ignores_the_file_is_caught_though_it_agrees(command, stockfish, official_net, monkeypatch):
    monkeypatch.setattr(verify, "load_command", lambda *_: "ucinewgame")
    assert "may not be loading it" in command.error("verify", official_net, "--engine", stockfish, "--positions", 50)


def test_wrong_engines(command, stockfish, tmp_path, net_file, monkeypatch):
    save_net(random_net(preset("stockfish-16")), tmp_path / "16.nnue")
    assert "is Stockfish 15.1, but a stockfish-16 net needs Stockfish 16" in command.error(
        "verify", "16.nnue", "--engine", stockfish
    )
    assert "not a UCI engine" in command.error("verify", net_file, "--engine", "true")
    monkeypatch.setattr("nnue.engine.uci.START_SECONDS", 0.3)
    assert "no answer within" in command.error("verify", net_file, "--engine", "cat")
    assert "no such program" in command.error("verify", net_file, "--engine", "no-engine-here")
    assert "not executable" in command.error("verify", net_file, "--engine", "16.nnue")
