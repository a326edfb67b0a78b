"""The generated C, compiled, against `nnue eval`."""

import shutil
import subprocess
from itertools import islice
from pathlib import Path

import numpy as np
import pytest

from nnue.engine.positions import varied_positions
from nnue.netfile.convert import export_net
from tests.support.custom import EXAMPLES, LADDER, ODD, config_of, lively_net

POSITIONS = 10_000


@pytest.fixture(scope="module")
def fens():
    return "".join(board.fen() + "\n" for board in islice(varied_positions(seed=5), POSITIONS))


@pytest.mark.parametrize("name", [*LADDER, *EXAMPLES, *ODD])
def test_the_c_evaluator_equals_nnue_eval(command, require_tool, fens, name):
    compiler, net = require_tool(shutil.which("gcc"), "there is no C compiler"), lively_net(config_of(name))
    export_net(net, Path("net.bin"), Path("lively"), evaluator=True)
    flags = ["-std=c99", "-O3", "-Wall", "-Wextra", "-Wpedantic", "-Werror", "-DNNUE_MAIN"]
    subprocess.run([compiler, *flags, "net.bin.c", "-lm", "-o", "evaluate"], check=True)
    printed = subprocess.run(["./evaluate", "net.bin"], input=fens, capture_output=True, text=True, check=True).stdout
    Path("fens.txt").write_text(fens)
    rows = command("eval", "net.bin", "--fens", "fens.txt").splitlines()[1:]
    Path("net.bin").unlink()  # up to 300 MB
    ours = np.array([int(row.split("\t")[3]) for row in rows])
    differences = np.abs(np.array(printed.split(), int) - ours)
    assert len(ours) == POSITIONS and len(set(ours)) > 100
    assert differences.max() <= net.description.has_floats and differences.mean() < 0.01
