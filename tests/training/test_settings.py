import pytest

from nnue.errors import UserError
from nnue.model.presets import PRESETS
from nnue.training.folder import RunFolder
from nnue.training.keys import KEYS
from nnue.training.reading import find_config, parse_flags, read_settings
from nnue.training.settings import build_config, settings_of
from tests.support.games import ROOT

CLEAN = "run:\n  positions: 100000000\n  device: cpu\ndata:\n  train: [a.binpack]\n  filters:\n    check: false\n"


def read(tmp_path, text):
    (tmp_path / "a.yaml").write_bytes(text.encode())
    return read_settings(tmp_path / "a.yaml")


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff# mine\r\n\r\n" + CLEAN.replace("\n", "  \r\n"),
        "---\nRun:\n  Positions: 1e8\n  device: CPU\nDATA:\n  train: a.binpack\n  filters: {check: No}\nloss:\n",
        "run.positions: '100,000,000'\nrun.device: cpu\ndata.filters.check: FALSE\ndata:\n  train:\n    - a.binpack\n",
        CLEAN.replace(" ", "\xa0"),
        CLEAN.replace("100000000", "100_000_000"),
    ],
)
def test_a_config_as_people_type_it(tmp_path, text):
    expected = {"run.positions": 10**8, "run.device": "cpu", "data.train": ["a.binpack"], "data.filters.check": False}
    assert read(tmp_path, text) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("run:\n  batchsize: 5", "line 2: unknown key run.batchsize; did you mean run.batch_size"),
        ("optimiser:\n  beta1: 0.5", "did you mean optimizer"),
        ("run:\n  learning_rate: 0.5", "did you mean optimizer.learning_rate"),
        ("run:\n  seed: 1\n  seed: 2", "line 3: run.seed is set twice"),
        ("run:\n  seed: 1\nrun.seed: 2", "run.seed is set twice"),
        ("run:\n  seed: 1.5", "run.seed is '1.5'; it must be a whole number"),
        ("run:\n  seed: true", "whole number"),
        ("run:\n  seed: [1]", "whole number"),
        ("run:\n  seed: {a: 1}", "plain value"),
        ("run:\n  device: tpu", "one of auto, cpu, cuda"),
        ("optimizer:\n  beta1: 0,9", "it must be a number"),
        ("optimizer:\n  beta1: .nan", "it must be a number"),
        ("run: 5", "run is a section"),
        ("run:\n\tseed: 1", "line 2: not valid YAML.*not tabs"),
        ("", "empty"),
        ("just words", "not a config"),
        ("[" * 5000, "not valid YAML"),
        ("run:\n  batch_size: 0", "run.batch_size is 0; it must be from 1"),
        ("run:\n  devices: 0", "run.devices is 0"),
        ("data.filters.soft_plies: [1, x]", "a list of numbers"),
        ("data.filters.soft_plies: [1, 2]", "a chance from 0 to 1 for each"),
        ("loss:\n  end_lambda: 2", "loss.end_lambda is 2"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        build_config(read(tmp_path, text))


@pytest.mark.parametrize(
    "flag", [["[a b.binpack, *.binpack]"], ['["a b.binpack", "*.binpack"]'], ["a b.binpack", "*.binpack"]]
)
def test_lists_in_flags(flag):
    assert parse_flags(["--data.train", *flag, "--run.batch-size=1e3", "--run.dir", "007"]) == {
        "data.train": ["a b.binpack", "*.binpack"],
        "run.batch_size": 1000,
        "run.dir": "007",
    }


@pytest.mark.parametrize("name", [*PRESETS, "quickstart"])
def test_shipped_configs_load_by_name_from_any_folder(monkeypatch, tmp_path, name):
    monkeypatch.chdir(tmp_path)
    assert find_config(name) == (name, ROOT / "configs" / f"{name}.yaml")
    assert build_config(read_settings(find_config(name)[1])).model.net == name.replace("quickstart", "stockfish-15.1")


def test_a_source_inherits_from_the_data_section(tmp_path):
    text = "data:\n  view: white\n  filters: {min_ply: 9, check: false}\n  sources:\n    - a.vf\n"
    config = build_config(read(tmp_path, text + "    - {files: b.vf, weight: 2, filters: {check: true}}\n"))
    first, second = config.data.all_sources
    assert (first.files, first.view, first.filters.min_ply, first.filters.check) == (["a.vf"], "white", 9, False)
    assert (second.weight, second.filters.min_ply, second.filters.check) == (2, 9, True)
    RunFolder(tmp_path).write_config([config])
    assert build_config(read_settings(tmp_path / "config.yaml")) == config


def test_the_recipe_loads():
    config = build_config(read_settings(find_config("recipes/stockfish-19")[1]))
    assert (config.run.steps, config.data.filters.soft_plies[2], config.optimizer.shared_dense_decay) == (
        4_587_520,
        25.5,
        4e-5,
    )


def test_the_resolved_config_reads_back(tmp_path):
    config = build_config(
        {
            "data.train": ["é: [1]", "null"],
            "run.dir": "1e3",
            "optimizer.epsilon": 1e-9,
            "data.filters.piece_count_weights": [-1e-7, 1, 1, 1, 1],
        }
    )
    RunFolder(tmp_path).write_config([config])
    assert build_config(read_settings(tmp_path / "config.yaml")) == config
    assert settings_of(config).keys() == {key for key in KEYS if ".N" not in key}


def test_the_folders_name_follows_what_changes_the_result():
    base = RunFolder.of("net", {"run.seed": 1}).path
    assert base.parent.name == "runs" and base.name.startswith("net-")
    assert RunFolder.of("net", {"run.seed": 1, "data.threads": 3, "run.device": "cpu"}).path == base
    assert RunFolder.of("net", {"run.seed": 2}).path != base
