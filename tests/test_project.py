"""The layout's rule, and that the manual's examples and keys are real."""

import ast
import re

import pytest
import torch

from nnue.training.clips import clips
from nnue.training.keys import KEYS, pattern
from nnue.training.loss import Loss
from nnue.training.settings import build_config, read_settings
from tests.support.games import ROOT

LAYERS = [
    "errors",
    "files",
    "user_code",
    "jit",
    "threads",
    "board",
    "kernels",
    "data",
    "features",
    "model",
    "netfile",
    "training",
    "engine",
    "cli",
]
PAGES = {
    path.name: path.read_text(encoding="utf-8") for path in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
}


def blocks(language, *pages):
    return [
        block for page in pages or PAGES for block in re.findall(rf"```{language}\n(.*?)```", PAGES[page], re.DOTALL)
    ]


def test_imports_point_one_way():
    for path in (ROOT / "nnue").rglob("*.py"):
        layer = path.relative_to(ROOT / "nnue").parts[0].removesuffix(".py")
        nodes = ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        imported = {
            node.module.split(".")[1]
            for node in nodes
            if isinstance(node, ast.ImportFrom) and node.module.startswith("nnue.")
        }
        assert layer.startswith("__") or imported <= set(LAYERS[: LAYERS.index(layer) + 1]), path


@pytest.mark.parametrize("page", PAGES)
def test_keys_in_the_manual_exist(page):
    named = re.findall(r"(?:`|--)((?:run|model|data|loss|optimizer|schedule|export)\.(?!md)[a-z_.0-9]+)", PAGES[page])
    assert {key for key in named if not any(known.startswith(pattern(key)) for known in KEYS)} == set()


def test_configs_in_the_manual_load(tmp_path):
    assert len(blocks("yaml")) >= 2
    (tmp_path / "my_net.py").write_text(*blocks("python", "custom-nets.md"))
    for block in blocks("yaml"):
        (tmp_path / "a.yaml").write_text(block)
        config = build_config(read_settings(tmp_path / "a.yaml"))
        clips(config)
        Loss(config.loss, config.description, torch.device("cpu"))


def test_the_python_example_learns():
    (block,), names = blocks("python", "python.md"), {}
    exec("import torch; torch.manual_seed(0)\n" + block, names)
    unlearned = (0.5 - (names["batch"].score / 400).sigmoid()).square().mean()
    assert names["loss"] < 0.8 * unlearned
