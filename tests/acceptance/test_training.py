"""The slow proofs: real data, a real engine, and whole runs."""

import statistics
import subprocess
import sys
import time
from itertools import islice

import chess
import chess.engine
import pytest

from nnue.board.fen import board_records
from nnue.engine.positions import varied_positions
from nnue.features.batch import as_boards
from nnue.kernels.choice import find_device
from nnue.netfile.checkpoint import read_network
from nnue.netfile.convert import load_net
from nnue.training.config import Config
from nnue.training.loss import Loss
from nnue.training.optimizer import Optimizer
from nnue.training.steps.choice import choose_step
from tests.support.games import ROOT
from tests.support.runs import summary
from tests.support.steps import predict

pytestmark = pytest.mark.acceptance


def test_quickstart_gives_stockfish_a_net(command, stockfish, tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "empty cache"))
    started = time.monotonic()
    subprocess.run([sys.executable, ROOT / "train.py", "--config", "quickstart", "--run.dir", "run"], check=True)
    command.report(f"The quickstart took {time.monotonic() - started:.0f} s")
    result = summary(tmp_path / "run")
    assert result["validation_loss"] < 0.8 * result["validation_loss_start"]
    assert "1000 of 1000" in command("verify", "run/final.nnue", "--engine", stockfish)


def test_stockfish_plays_with_a_net_trained_on_leela_data(command, stockfish, shared_data, tmp_path):
    data = "--data.train", shared_data / "leela-small.binpack"
    command("train", "--config", "stockfish-15.1", *data, "--run.positions", 1e6, "--run.dir", "run")
    assert "1000 of 1000" in command("verify", "run/final.nnue", "--engine", stockfish)

    device, records = find_device("auto"), board_records(islice(varied_positions(), 1000))
    network = read_network(tmp_path / "run/last.ckpt")[0].to(device)
    config = Config()
    loss = Loss(config.loss, network.description, device)
    step, kernels = choose_step(config, network, Optimizer(network, config.optimizer), loss, device)
    expected = load_net(tmp_path / "run/final.nnue").evaluate(records)
    assert kernels.startswith("fused")
    assert [raw.tolist() for raw in predict(step, step.expand(as_boards(records)))[:2]] == [
        raw.tolist() for raw in expected[:2]
    ]

    board = chess.Board()
    with chess.engine.SimpleEngine.popen_uci(str(stockfish)) as engine:
        engine.configure({"EvalFile": str(tmp_path / "run/final.nnue")})
        while not board.is_game_over(claim_draw=True):
            reply = engine.play(board, chess.engine.Limit(nodes=2000), info=chess.engine.INFO_BASIC)
            board.push(reply.move)
    assert "final.nnue enabled" in reply.info["string"] and board.ply() > 20


def test_tuned_loss_is_within_seed_noise_of_the_reference(command, shared_data, tmp_path, device):
    net, positions, batch = ("stockfish-15.1", 6e6, 16384) if device == "cuda" else ("stockfish-small", 2e6, 4096)
    flags = ["--config", net, "--data.train", shared_data / "selfplay-10m.binpack", "--run.device", device]
    flags += ["--run.positions", positions, "--run.batch_size", batch]
    losses = {"tuned": [], "reference": []}
    for kernels, found in losses.items():
        for seed in range(3):
            command("train", *flags, "--run.kernels", kernels, "--run.seed", seed, "--run.dir", f"{kernels}{seed}")
            result = summary(tmp_path / f"{kernels}{seed}")
            assert result["validation_loss"] < 0.8 * result["validation_loss_start"]
            found.append(result["validation_loss"])
    command.report(f"{net} on {device}: from {result['validation_loss_start']:.6f} to {losses}")
    noise = max(losses["reference"]) - min(losses["reference"])
    assert abs(statistics.mean(losses["tuned"]) - statistics.mean(losses["reference"])) <= noise
