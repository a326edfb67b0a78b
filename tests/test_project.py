"""The layout's rule, and that the manual's examples and keys are real."""

import ast
import re

import pytest
import torch

from nnue.training.clips import clips
from nnue.training.keys import KEYS, pattern
from nnue.training.loss import Loss
from nnue.training.reading import read_settings
from nnue.training.settings import build_config
from scripts.config_reference import reference
from tests.support.games import ROOT
from tests.support.manual import PAGES, blocks

LAYERS = [
    "errors",
    "files",
    "figures",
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
    "api",
    "cli",
]


def layers_imported(source):
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert not getattr(node, "level", 0), "a relative import"
            start = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            names += [start + each.name for each in node.names]
    return {name.split(".")[1] for name in names if name.startswith("nnue.")}


def test_imports_point_one_way():
    assert layers_imported("import nnue.a.b\nfrom nnue import c\ndef f(): from nnue.d import e") == {"a", "c", "d"}
    for path in (ROOT / "nnue").rglob("*.py"):
        layer = path.relative_to(ROOT / "nnue").parts[0].removesuffix(".py")
        imported = layers_imported(path.read_text(encoding="utf-8"))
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


def test_links_lead_somewhere():
    def anchors(path):
        titles = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}

    for page, text in PAGES.items():
        own = ROOT / page if page == "README.md" else ROOT / "docs" / page
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
            target = own.parent / file if file else own
            assert target.exists() and (not anchor or anchor in anchors(target)), (page, file, anchor)
        assert page == "README.md" or f"(docs/{page})" in PAGES["README.md"]


def test_the_config_reference_is_current():
    assert PAGES["config.md"] == reference(), "run scripts/config_reference.py"
    assert all(f"| `{key}`" in PAGES["config.md"] for key in KEYS) and "| None |" not in PAGES["config.md"]


def test_the_python_examples_learn(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(["import torch; torch.manual_seed(0)", *blocks("python", "python.md")]), names)
    assert names["a_queen_up"] > 200
    unlearned = (0.5 - (names["batch"].score / 400).sigmoid()).square().mean()
    assert names["loss"] < 0.8 * unlearned
