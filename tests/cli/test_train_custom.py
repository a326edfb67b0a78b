import json
import shutil
from pathlib import Path

import pytest

from tests.support.custom import EXAMPLES, FOLDER, LADDER, path_of

SAMPLE = ["--data.train", "shipped:sample.binpack", "--run.dir", "run"]


def train(command, config, *flags, positions=4096, status=0):
    return command(
        "train",
        "--config",
        config,
        *SAMPLE,
        "--run.positions",
        positions,
        "--run.batch_size",
        1024,
        *flags,
        status=status,
    )


@pytest.mark.parametrize(
    "name",
    [
        *(pytest.param(name, marks=pytest.mark.acceptance) for name in LADDER[1:]),
        LADDER[0],
        *EXAMPLES,
        "wdl",
        "integers",
        "every-activation",
    ],
)
def test_it_learns(command, device, name):
    flags = ["--run.device", device, "--data.filters.random_skip", 0]
    flags += ["--model.accumulator.width", 16] if device == "cpu" else []
    flags += ["--schedule.learning_rate.1.start" if "pawnocchio" in name else "--optimizer.learning_rate", 0.003]
    assert "Kernels: fused" in train(command, path_of(name), *flags, positions=120_000)
    summary = json.loads(Path("run/summary.json").read_text())
    assert summary["validation_loss"] < 0.75 * summary["validation_loss_start"]

    Path("fens.txt").write_text("4k3/pppp4/8/8/8/8/PPPP4/RN1QK3 w - - 0 1\n4k3/pppp4/8/8/8/8/PPPP4/RN1QK3 b - - 0 1\n")
    shown = command("eval", "run/final.bin", "--fens", "fens.txt")
    assert shown == command("eval", "run/last.ckpt", "--fens", "fens.txt")
    ahead, behind = (int(line.split("\t")[3]) for line in shown.splitlines()[1:])
    assert ahead > 0 > behind
    shutil.rmtree("run")


def test_functions_are_found_beside_the_config_and_may_not_change(command):
    shutil.copytree(FOLDER, "mine")
    flags, code = ["--loss.function", "mine/functions.py:loss"], Path("mine/functions.py").read_text()
    train(command, "mine/functions.yaml", *flags, "--export.evaluator", "true")
    first = Path("run/final.bin").read_bytes()
    assert {path.name.removeprefix("final.bin") for path in Path("run").glob("final.*")} == {
        "",
        ".c",
        ".md",
        ".description.json",
        ".vectors.json",
    }
    Path("run/final.bin").unlink()
    for old, new, message in [
        ("minors % 3", "minors % 2", "describes another net"),
        ("square()", "abs()", "loss.function gives other"),
    ]:
        Path("mine/functions.py").write_text(code.replace(old, new))
        train(command, "mine/functions.yaml", *flags, status=1)
        assert message in command.err
    Path("mine/functions.py").write_text("# a remark\n" + code)
    train(command, "mine/functions.yaml", *flags)
    shutil.rmtree("mine")
    command("serialize", "run/last.ckpt", "again.bin")
    assert Path("run/final.bin").read_bytes() == Path("again.bin").read_bytes() == first


def test_starting_from_a_file_of_bullets(command):
    train(command, "simple-256")
    for layout in ("quantised", "raw"):
        command("serialize", "run/last.ckpt", "theirs.bin", "--layout", layout)
        Path("theirs.bin.description.json").unlink()
        flags = "--run.start_from", "theirs.bin", "--optimizer.learning_rate", 0, "--run.dir", layout
        train(command, "simple-256", *flags)
        assert Path(layout, "final.bin").read_bytes() == Path("run/final.bin").read_bytes()
    train(command, "simple-1024", "--run.start_from", "run/last.ckpt", "--run.dir", "other", status=1)
    assert "run.start_from: run/last.ckpt is another net: its pieces_weight is [768, 256]" in command.err


def test_a_first_layer_beyond_the_fused_kernels(command):
    assert "need 256 first outputs or fewer" in train(command, path_of("large"), "--model.layers.a.outputs", 258)
    assert "32 -> 258" in command("inspect", "run/final.bin")
