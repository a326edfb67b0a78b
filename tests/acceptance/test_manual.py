"""Runs each page's commands in a shell, in a folder with the files that they name. Added flags keep them short."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import time
from contextlib import chdir, suppress
from itertools import islice
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pytest

from nnue.cli.main import main
from nnue.data.compression import _zstd
from nnue.engine.positions import varied_positions
from tests.support import simple_engine
from tests.support.games import ROOT, SAMPLE, engine_script
from tests.support.manual import PAGES, blocks

pytestmark = [pytest.mark.acceptance, pytest.mark.skipif(os.name != "posix", reason="needs a POSIX shell")]

SHORT_RUN = "--run.positions 4096 --run.batch_size 1024 --data.validation_positions 512 --data.shuffle_positions 5e4"
SHORTER = {
    r"train\.py|nnue train": SHORT_RUN,
    "nnue bench": "--seconds 1 --run.batch_size 1024",
    "nnue match": "--games 2 --max-plies 30",
    "data generate": "--positions 5000",
    "data relabel": "--first 5000",
    r"benchmark\.py": "--positions 7e4 --gigabytes 0",
}
ON_ONE_MACHINE = {
    "--nnodes 2 --nproc-per-node 4 --rdzv-backend c10d --rdzv-endpoint FIRST_HOST": "--nproc-per-node 2",
    "srun --nodes 2 --ntasks-per-node 4 --gpus-per-node 4 ": "",
}
SETTING_UP = "make ", "python -m venv", ".venv", "pip install"  # .ci/run and test_packaging.py do these


def commands(page):
    lines = (line.partition("  #")[0].strip() for block in blocks("sh", page) for line in block.splitlines())
    return [line for line in lines if not line.startswith(SETTING_UP)]


def nnue(line):
    assert main(line.split()) == 0


@pytest.fixture(scope="module")
def files(tmp_path_factory, stockfish):
    with chdir(folder := tmp_path_factory.mktemp("manual")):
        for name in ("games.binpack", "small.binpack", "games/a.binpack", "leela/a.binpack"):
            Path(name).parent.mkdir(exist_ok=True)
            shutil.copy(SAMPLE, name)
        for name in ("games.vf", "more.vf", "games.txt"):
            nnue(f"data convert games.binpack {name} --first 1e5")
        for name in ("positions.txt", "openings.epd"):
            Path(name).write_text(
                "\n".join(board.fen() for board in islice(varied_positions(), 200) if not board.is_game_over())
            )
        shutil.copy(ROOT / "configs/simple-256.yaml", "my-net.yaml")
        Path("mine.yaml").write_text(Path("my-net.yaml").read_text() + "data: {train: games/}\n")
        runs = {
            "mine": "stockfish-15.1",
            "quickstart-0": "quickstart",
            "first": "mine.yaml",
            "simple-256-0": "simple-256",
            "19": "stockfish-19",
        }
        for name, config in runs.items():
            nnue(f"train --config {config} --data.train games/ --run.dir runs/{name} {SHORT_RUN}")
        for name in ("new.nnue", "old.nnue"):
            shutil.copy("runs/mine/final.nnue", name)
        shutil.move("runs/19/final.nnue", "nn-1a298aa575a0.nnue")
        shutil.rmtree("runs/19")
        shutil.copy("runs/first/final.bin", "quantised.bin")
        nnue("serialize runs/first/last.ckpt raw.bin --layout raw")
        Path("raw.bin.description.json").unlink()
        nnue(f"match built-in --engine {stockfish} --games 2 --nodes 100")
        Path("games.pgn.zst").write_bytes(_zstd().compress(Path("match.pgn").read_bytes()))
        for name in ("my-engine", "my-old-engine"):
            engine_script(name, simple_engine, 256, 1, "none")
    return folder


def watch(line, variables):
    """TensorBoard must serve a run's curves."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
    shell = ["sh", "-c", f"exec {line} --host 127.0.0.1 --port {port}"]
    with subprocess.Popen(shell, env=variables) as process:
        tags, deadline = {}, time.monotonic() + 60
        while "validation/loss" not in tags.get("mine", ()) and time.monotonic() < deadline:
            time.sleep(0.5)
            with suppress(OSError):
                tags = json.load(
                    build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}/data/plugin/scalars/tags")
                )
        process.terminate()
    assert "validation/loss" in tags["mine"]


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)])
def test_commands(page, files, tmp_path, monkeypatch):
    shutil.copytree(files, work := tmp_path / "work", copy_function=os.link)
    for name in ("train.py", "configs", "scripts"):
        (work / name).symlink_to(ROOT / name)
    monkeypatch.chdir(work)
    variables = os.environ | {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "XDG_CACHE_HOME": str(tmp_path),
    }
    for line in commands(page):
        for cluster, here in ON_ONE_MACHINE.items():
            line = line.replace(cluster, here)
        line = " ".join([line, *(flags for pattern, flags in SHORTER.items() if re.search(pattern, line))])
        if line.startswith("tensorboard"):
            watch(line, variables)
        else:
            subprocess.run(line, shell=True, check=True, env=variables, timeout=900)
    shutil.rmtree(work)
