import json
import os
import shutil
import subprocess
import sys
import zipfile

import pytest

from tests.support.games import ROOT

PIP = [sys.executable, "-m", "pip", "--quiet"]
OFFLINE = ["--no-deps", "--no-build-isolation", "--no-index"]


@pytest.fixture
def wheel(tmp_path):
    subprocess.run([*PIP, "wheel", *OFFLINE, "--wheel-dir", tmp_path, ROOT], check=True)
    return next(tmp_path.glob("*.whl"))


def test_the_wheel_has_the_kernels_the_configs_and_the_sample(wheel):
    def below(folder, start=""):
        paths = (path for path in (ROOT / folder).rglob("*") if path.is_file() and "__pycache__" not in path.parts)
        return {start + path.relative_to(ROOT).as_posix() for path in paths}

    with zipfile.ZipFile(wheel) as archive:
        names = {name for name in archive.namelist() if name.startswith("nnue/")}
    assert names == below("nnue") | below("configs", "nnue/shipped/") | {"nnue/shipped/data/sample.binpack"}
    assert wheel.name.endswith("-py3-none-any.whl")


@pytest.mark.acceptance
@pytest.mark.skipif(sys.platform != "linux", reason="uses setpriv and chmod")
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_it_trains_from_read_only_folders_with_no_compiler(source, wheel, tmp_path):
    site, data, home, work = (tmp_path / name for name in ("my programs", "my data", "my home", "my work"))
    subprocess.run(
        [*PIP, "install", *OFFLINE, "--target", site, wheel if source == "wheel" else f"git+{ROOT.as_uri()}"],
        check=True,
    )
    for folder in (data, home, work):
        folder.mkdir()
    as_user = [shutil.which("setpriv"), "--bounding-set=-all", "--inh-caps=-all"] * (os.getuid() == 0)

    def python(*arguments, check=True):
        variables = {"PATH": str(home), "HOME": str(home), "PYTHONPATH": str(site)}
        return subprocess.run([*as_user, sys.executable, *arguments], cwd=work, env=variables, check=check).returncode

    subprocess.run(["chmod", "-R", "a-w", site], check=True)
    assert python("-c", f"open({str(site / 'a')!r}, 'w')", check=False) == 1
    python("-c", f"import nnue; assert nnue.__file__.startswith({str(site)!r})")
    python(site / "bin/nnue", "train", "--config", "quickstart")
    (summary,) = (json.loads(path.read_bytes()) for path in work.glob("runs/quickstart-*/summary.json"))
    assert summary["validation_loss"] < 0.8 * summary["validation_loss_start"]

    python(site / "bin/nnue", "data", "convert", "shipped:sample.binpack", data / "some games.txt.gz", "--first", "5e4")
    subprocess.run(["chmod", "-R", "a-w", data], check=True)
    short = "--data.train", data, "--run.positions", "1e4", "--run.dir", "own"
    python(site / "bin/nnue", "train", "--config", "examples/alexandria", *short, "--export.evaluator", "true")
    assert (work / "own/final.bin.c").exists()

    subprocess.run(["chmod", "-R", "a-w", home], check=True)
    python(site / "bin/nnue", "inspect", "own/final.bin", "--plots", "plots")
    subprocess.run(["chmod", "-R", "u+w", site, data, home], check=True)
