"""Whole runs, as users start them."""

import chess
import filelock
import pytest
import torch
import yaml
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from nnue.model.presets import preset
from nnue.netfile.convert import load_net, save_net
from tests.support.games import SAMPLE, random_game, to_records, write_binpack
from tests.support.nets import random_net
from tests.support.runs import summary


def small_run(folder, *flags, device="cpu", positions=40_000):
    settings = ["--run.positions", positions, "--run.batch_size", 1000, "--run.device", device, "--run.dir", folder]
    return ["train", "--config", "stockfish-small", "--data.train", f"[{SAMPLE}]", *settings, *flags]


def test_a_run_learns_logs_and_leaves_its_files(command, tmp_path, device):
    out = command(*small_run("run", "--run.validate_every", 20_000, device=device, positions=99_500))
    assert f"Kernels: fused {'Numba' if device == 'cpu' else 'CUDA'}, because" in out
    assert "positions/s" in out and "left" in out and command.err == ""
    result = summary(tmp_path / "run")
    assert result["positions"] == 100_000 and result["positions_per_second"] > 0
    assert result["validation_loss"] < 0.9 * result["validation_loss_start"]
    assert yaml.safe_load((tmp_path / "run/config.yaml").read_text())["optimizer"]["beta1"] == 0.9

    events = EventAccumulator(str(tmp_path / "run")).Reload()
    validations = events.Scalars("validation/loss")
    assert (validations[0].step, validations[-1].step, events.Scalars("train/loss")[-1].step) == (0, 100, 100)
    assert validations[-1].value == pytest.approx(result["validation_loss"])

    command("serialize", "run/last.ckpt", "again.nnue")
    assert (tmp_path / "again.nnue").read_bytes() == (tmp_path / "run/final.nnue").read_bytes()
    assert "would be lost" in command.error("serialize", "again.nnue", "run/last.ckpt")
    assert command("serialize", "again.nnue", "again.ckpt") == command("serialize", "again.nnue", "again.ckpt")
    (tmp_path / "a.fen").write_text(chess.STARTING_FEN)
    assert command("eval", "run/last.ckpt", "--fens", "a.fen") == command("eval", "again.nnue", "--fens", "a.fen")
    header, row = (line.split("\t") for line in command.out.splitlines())
    assert header == ["fen", "psqt", "positional", "value"] and row[:2] == [chess.STARTING_FEN, "0"]


def test_tuned_and_reference_runs_end_alike(command, tmp_path, device):
    command(*small_run("tuned", device=device))
    assert "Kernels: plain PyTorch" in command(*small_run("plain", "--run.kernels", "reference", device=device))
    assert "sparse layer" in command(*small_run("float", "--model.quantization_aware", "false", device=device))
    tuned, plain, unrounded = (summary(tmp_path / name) for name in ("tuned", "plain", "float"))
    assert tuned["validation_loss_start"] == pytest.approx(plain["validation_loss_start"], rel=1e-5)
    assert tuned["validation_loss"] == pytest.approx(plain["validation_loss"], rel=0.01)
    assert unrounded["validation_loss"] == pytest.approx(plain["validation_loss"], rel=0.1)


def test_the_exported_net_is_the_mean_of_the_weights(command, tmp_path):
    def weights(folder, positions, *flags):
        steady = "--schedule.decay", "constant", "--schedule.warmup_steps", 0
        command(*small_run(folder, *steady, *flags, positions=positions))
        return torch.load(tmp_path / folder / "last.ckpt")["nnue"]["weights"]["dense1_weight.own"]

    mean = weights("mean", 13_000, "--optimizer.average_from", 3000, "--optimizer.average_every", 7000)
    torch.testing.assert_close(mean, sum(weights(str(length), length) for length in (3000, 10_000, 13_000)) / 3)
    assert torch.equal(
        torch.from_numpy(load_net(tmp_path / "mean/final.nnue").tensors["dense1_weight"]).flatten(1),
        (mean * 64).round().char(),
    )


def test_a_net_that_the_engine_would_overflow_on_is_not_exported(command, tmp_path):
    net = random_net(preset("small"))
    net.tensors["accumulator_bias"][:] = 16_380
    save_net(net, tmp_path / "start.nnue")
    assert "accumulators wrap" in command.error(*small_run("run", "--run.start_from", "start.nnue", positions=1000))
    assert "would not be exported" in command.out
    assert (tmp_path / "run/last.ckpt").exists() and not (tmp_path / "run/final.nnue").exists()


@pytest.mark.gpu
def test_too_little_gpu_memory_is_one_line(command):
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(1e-4)
    try:
        assert "out of memory" in command.error(*small_run("run", "--model.net", "stockfish-17", device="cuda"))
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)


def test_a_users_own_config_in_the_folder_is_kept(command, tmp_path):
    (tmp_path / "config.yaml").write_text("# mine")
    assert "would replace this file" in command.error(*small_run("."))
    assert (tmp_path / "config.yaml").read_text() == "# mine"


def test_a_folders_run_is_never_overwritten(command, tmp_path):
    data = write_binpack(tmp_path / "few.binpack", to_records(random_game(0, 3)))
    arguments = small_run("run", "--data.train", data, positions=2000)
    assert "Validation: none" in command(*arguments)  # and a file of three positions trains
    net = (tmp_path / "run/final.nnue").read_bytes()
    assert "already finished" in command(*arguments)
    assert "run.seed is 0, not 4" in command.error(*arguments, "--run.seed", 4)
    with filelock.FileLock(tmp_path / "run/.lock"):
        assert "another run" in command.error(*arguments)
    (tmp_path / "run/final.nnue").unlink()
    assert "Kernels" not in command(*arguments)
    write_binpack(data, to_records(random_game(0, 4)))
    assert "not those that this run began with" in command.error(*arguments)
    assert (tmp_path / "run/final.nnue").read_bytes() == net


@pytest.mark.parametrize("source", ["last.ckpt", "final.nnue"])
def test_start_from(command, tmp_path, source):
    command(*small_run("first", positions=10_000))
    command(*small_run("second", "--run.start_from", f"first/{source}", "--optimizer.learning_rate", 0, positions=1000))
    assert (tmp_path / "second/final.nnue").read_bytes() == (tmp_path / "first/final.nnue").read_bytes()
    assert "set model.net" in command.error(
        *small_run("third", "--run.start_from", f"first/{source}", "--model.net", "stockfish-16")
    )


def test_flags_win_wherever_they_stand_and_the_default_folder_is_hashed(command, tmp_path):
    command(
        "train",
        "--run.positions",
        "1e3",
        "--model.net",
        "stockfish-small",
        "--config",
        "quickstart",
        "--run.device=cpu",
    )
    (folder,) = (tmp_path / "runs").glob("quickstart-*")
    assert torch.load(folder / "last.ckpt", weights_only=True)["config"]["run"]["positions"] == 1000


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--data.train", "[nowhere.binpack]"], "nowhere.binpack': no such file"),
        (["--data.train", "[]"], "names no file"),
        (["--data.train", "cut.binpack"], "cut off"),
        (["--data.filters.min_ply", "9999"], "filtered out"),
        (["--model.net", "stockfish-15.2"], "did you mean stockfish-15"),
        (["--run.sead", "1"], "did you mean run.seed"),
        (["--run.seed"], "needs a value"),
        (["--run.start_from", "nowhere.nnue"], "nowhere.nnue: No such file"),
        (["--config", "quikstart"], "did you mean quickstart"),
        (["--run.dir", "cut.binpack"], "cut.binpack"),
    ],
)
def test_bad_input_is_one_line_and_leaves_nothing(command, tmp_path, flags, message):
    (tmp_path / "cut.binpack").write_bytes(SAMPLE.read_bytes()[:-9])
    assert message in command.error(*small_run("run", *flags))
    assert [path.name for path in tmp_path.iterdir()] == ["cut.binpack"]
