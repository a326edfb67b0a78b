import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

import pytest
import torch

from nnue.cli.main import main
from nnue.engine.program import find_engine
from nnue.errors import UserError
from nnue.kernels import cpu, cuda
from tests.support.cuda_on_cpu import emulate
from tests.support.games import ROOT, SAMPLE, read_binpack


@pytest.fixture(autouse=True)
def cache_folder(tmp_path_factory, monkeypatch):
    """In place of the user's."""
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setattr("platformdirs.user_cache_path", lambda *_, **__: folder)
    return folder


def missing(reason):
    """CI installs every tool that the tests use, so there a missing one is a failure."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("no NVIDIA card")


@pytest.fixture(scope="session")
def require_tool():
    return lambda found, reason: found or missing(reason)


class Backend(NamedTuple):
    name: str
    kernels: ModuleType
    device: torch.device

    @property
    def use_cuda(self):
        return self.kernels is cuda


@pytest.fixture(params=["numba", "emulated", pytest.param("cuda", marks=pytest.mark.gpu)])
def backend(request, monkeypatch):
    """The CPU kernels, the CUDA kernels compiled for the CPU, and the same on a GPU."""
    if request.param == "emulated":
        if os.name != "posix" or os.uname().sysname != "Linux" or not shutil.which("g++"):
            missing("running CUDA kernels on the CPU needs Linux and g++")
        emulate(monkeypatch, request.config.cache.mkdir("cuda_on_cpu"))
    device = torch.device("cuda", 0) if request.param == "cuda" else torch.device("cpu")
    torch.manual_seed(0)
    torch.use_deterministic_algorithms(True, warn_only=True)  # fills new tensors with NaN, which shows unwritten parts
    yield Backend(request.param, cpu if request.param == "numba" else cuda, device)
    torch.use_deterministic_algorithms(False)


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    return request.param


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(os.environ.get("NNUE_TEST_DATA", ROOT.parent / "shared" / "data"))
    return folder if folder.is_dir() else pytest.skip("the public test files are not here")


@pytest.fixture(scope="session")
def sample_records():
    return read_binpack(SAMPLE)


@pytest.fixture(scope="session")
def stockfish():
    try:
        program = find_engine(os.environ.get("STOCKFISH", "stockfish"))
    except UserError:
        missing("Stockfish 15.1 is not installed")
    if "Stockfish 15.1" not in subprocess.run([program], input="uci\nquit\n", capture_output=True, text=True).stdout:
        missing("the installed Stockfish is not 15.1")
    return program


@pytest.fixture(scope="session")
def stockfish_19():
    """`make test` installs the package where there is Node.js."""
    folder = Path(os.environ.setdefault("STOCKFISH_WEB", sys.prefix))
    if os.name != "posix" or not (
        shutil.which("node") and (folder / "node_modules/@lichess-org/stockfish-web").is_dir()
    ):
        missing("npm's @lichess-org/stockfish-web is not installed")
    return ROOT / "scripts" / "stockfish_web.mjs"


@pytest.fixture(scope="session")
def official_net(stockfish, tmp_path_factory):
    folder = tmp_path_factory.mktemp("official")
    subprocess.run([stockfish], input=b"export_net official.nnue\nquit\n", cwd=folder, capture_output=True, check=True)
    return folder / "official.nnue"


class Command:
    """Runs `nnue` in this process, in a fresh folder."""

    def __init__(self, capsys):
        self._capsys = capsys

    def __call__(self, *arguments, status=0):
        self._capsys.readouterr()
        returned = main([str(argument) for argument in arguments])
        self.out, self.err = self._capsys.readouterr()
        assert returned == status, self.err
        return self.out

    def report(self, text):
        """Show a measured figure, whatever is being captured."""
        with self._capsys.disabled():
            print(f"\n{text}")

    def error(self, *arguments):
        """The one line that a refused command prints."""
        self(*arguments, status=1)
        assert self.err.startswith("error: ") and self.err.count("\n") == 1
        return self.err


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Command(capsys)
