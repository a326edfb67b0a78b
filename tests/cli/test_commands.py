import json
import subprocess
import sys

import chess
import pytest

from nnue.cli.main import COMMANDS, main
from nnue.model.presets import preset
from nnue.netfile.convert import save_net
from nnue.training.keys import KEYS
from tests.support.games import ROOT
from tests.support.nets import random_net


@pytest.mark.parametrize("name", COMMANDS)
def test_help(capsys, name):
    with pytest.raises(SystemExit) as stopped:
        main([*name.split(), "--help"])
    text = capsys.readouterr().out
    assert stopped.value.code == 0 and f"usage: nnue {name}" in text
    if name in ("train", "bench"):
        assert all(f"--{key}" in text for key in KEYS) and "Positions in one optimizer step" in text
        assert "--run " not in text


def test_mistaken_commands(command):
    assert "did you mean serialize" in command.error("serialise")
    assert "required: --fens" in command.error("eval", "a.nnue")
    assert "must end in .nnue, .bin, .net or .ckpt" in command.error("serialize", "a.nnue", "b.txt")
    assert "a.nnue: No such file" in command.error("serialize", "a.nnue", "b.ckpt")


def test_eval_does_not_import_pytorch(tmp_path):
    save_net(random_net(preset("stockfish-small")), tmp_path / "a.nnue")
    (tmp_path / "a.fen").write_text(chess.STARTING_FEN)
    script = "import sys; from nnue.cli.main import main; sys.exit(main(sys.argv[1:]) or 'torch' in sys.modules)"
    arguments = ["eval", tmp_path / "a.nnue", "--fens", tmp_path / "a.fen"]
    assert subprocess.run([sys.executable, "-c", script, *arguments], cwd=ROOT, capture_output=True).returncode == 0


def test_training_leaves_pytorchs_compiler_unloaded_but_loadable(tmp_path):
    script = (
        "import sys; from nnue.cli.main import main; assert main(sys.argv[1:]) == 0 and 'sympy' not in sys.modules;"
        "import torch; assert torch._dynamo.eval_frame.OptimizedModule is torch._dynamo.OptimizedModule"
    )
    flags = ["--model.net=small", "--run.positions=100", "--run.batch_size=100", f"--run.dir={tmp_path}"]
    subprocess.run([sys.executable, "-c", script, "train", "--config=quickstart", *flags], cwd=ROOT, check=True)


def test_inspect(command, official_net):
    lines = [" ".join(line.split()) for line in command("inspect", official_net).splitlines()]
    assert "Layers: 1024 -> 16, 30 -> 32, 32 -> 1, in 8 stack(s), with PSQT" in lines
    assert any(line.startswith("halfka_v2_hm_weight 22528 x 1024 int16") for line in lines)
    assert any(line.startswith("skip product") and line.endswith("not proven") for line in lines)
    assert lines[-1] == "Overflow, emulated: none on 1024 positions"


def test_bench(command, tmp_path, device):
    flags = "--run.batch_size", 2048, "--run.device", device, "--data.shuffle_positions", 100_000
    figures = json.loads(command("bench", "--config", "stockfish-small", "--seconds", 0.3, "--json", *flags))
    assert min(figures[key] for key in ("end_to_end", "step_alone", "loader_alone")) > 0
    assert {"features", "accumulate", "upper_layers", "sum_by_row", "update"} <= figures["milliseconds"].keys()
    assert not list(tmp_path.iterdir())
