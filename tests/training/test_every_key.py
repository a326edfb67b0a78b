"""No key is accepted and ignored: each changes the result, is operational, or is refused where it has no effect."""

import re
import shutil
import threading
from pathlib import Path

import chess
import pytest
import torch

from nnue.errors import NoEffect
from nnue.training.clips import clips
from nnue.training.config import OPERATIONAL
from nnue.training.keys import KEYS, pattern
from nnue.training.reading import parse_flags
from nnue.training.settings import build_config
from tests.support.games import SAMPLE, read_binpack, to_board, write_binpack
from tests.support.runs import before_each_call, checkpoint, curve, net, summary, tiny

BASE = """
    model.inputs.a.kind=pieces model.accumulator.width=16 model.layers.h.outputs=4 model.layers.h.type=int8
    model.layers.h.activation=crelu model.layers.g.outputs=4 model.layers.o.outputs=1 model.buckets=2
    data.train=a.binpack data.validation_share=0.2 run.positions=6000 run.batch_size=500 run.device=cpu
    export.layout=raw
"""
FUNCTIONS = """
def queens(our_queens): return min(our_queens, 1)
def square(perspective, king, colour, piece, square): return square
def other(perspective, king, colour, piece, square): return 63 - square
def shared(row): return row % 64
def head(x): return x.dense("only", 1)
def loss(output, target): return (output / 2000 - target).abs()
"""
FIELDS = " ".join(
    f"export.fields.{number}.tensor={name}"
    for number, name in enumerate(
        ["a_weight", "accumulator_bias", *(f"{x}_{y}" for x in "hgo" for y in ("weight", "bias"))], 1
    )
)
LISTED = f"export.layout= {FIELDS}"
KINGS = f"model.inputs.a.king_buckets=[{'0,' * 8}{'1,' * 55}1]"
SPLIT = f"{LISTED} {KINGS} model.inputs.a.factorizer=true export.fields.9.tensor=a_weight"
TEXT = "data.train=a.txt data.view=side data.results=halves loss.wdl=0.5"
BRANCH = "run.start_from=start/last.ckpt"
NO_LAYERS = " ".join(f"{key}=" for key in re.findall(r"model\.layers[\w.]+", BASE))
NO_MODEL = " ".join(f"{key}=" for key in re.findall(r"model\.[\w.]+", BASE))
CYCLE, WIN_RATE, RANGER = "schedule.decay=one_cycle", "loss.name=win_rate", "optimizer.name=ranger"

# Each line has a change, whose first key is the one on trial, and after | what both runs have. key= removes a key.
FILTERS = f"""
    filters.no_score=false
    filters.placeholder_zero=false
    filters.capture=false
    filters.min_exchange=0
    filters.tactical=true
    filters.castling=true
    filters.check=false
    filters.min_ply=30
    filters.min_men=10
    filters.max_score=300
    filters.max_score_error=50
    filters.random_skip=0.5
    filters.win_rate=true
    filters.win_rate_by_material=true
    filters.skip_by_men=[{"0.5," * 32}0]
    filters.min_simple_eval=100
    filters.soft_plies=[50,90] | data.filters.soft_plies=[20,40] data.filters.soft_ply_keep=[0,1]
    filters.soft_ply_keep=[1,0] | data.filters.soft_plies=[20,40] data.filters.soft_ply_keep=[0,1]
    filters.piece_count_weights=[0,1,1,0,0]
    units_per_pawn=100 | data.net_units_per_pawn=208
    view=white | {TEXT}
    results=points | {TEXT}
"""
OTHERS = f"""
    run.positions=6500
    run.batch_size=600
    run.seed=1
    run.kernels=reference
    {BRANCH}
    run.keep_optimizer=true | {BRANCH}
    run.keep_data_position=true | {BRANCH}
    run.keep_schedule=true | {BRANCH}
    model.net=stockfish-12 | {NO_MODEL} model.net=stockfish-small export.layout=
    model.inputs.a.kind=pawn_pairs
    {KINGS}
    model.inputs.a.mirror=true
    model.inputs.a.merge_kings=true
    model.inputs.a.material=f.py:queens
    model.inputs.a.function=f.py:other | model.inputs.a.function=f.py:square model.inputs.a.rows=64
    model.inputs.a.rows=65 | model.inputs.a.function=f.py:square model.inputs.a.rows=64
    model.inputs.a.factorizer=true | {KINGS}
    model.inputs.a.factorizer_function=f.py:shared
    model.inputs.a.type=int8 | export.layout=quantised
    model.inputs.a.clip=0.01
    model.accumulator.width=18
    model.accumulator.scale=127
    model.accumulator.activation=crelu
    model.accumulator.ceiling=60
    model.accumulator.shift=8
    model.layers.h.outputs=5
    model.layers.h.type=float32
    model.layers.h.scale=32
    model.layers.h.bias_type=float32
    model.layers.h.divisor=128
    model.layers.o.input_scale=30 | model.layers.o.type=int16
    model.layers.g.activation=tanh
    model.layers.g.gate=sigmoid | model.layers.g.activation=gated
    model.layers.h.shift=8
    model.layers.o.input=[h,g]
    model.layers.g.add=h
    model.layers.g.bucketed=false
    model.layers.g.shared=true
    model.head=f.py:head {NO_LAYERS}
    model.buckets=3
    model.bucket_table=[{"0," * 25}1,1,1,1,1,1]
    model.bucket_function=f.py:queens
    model.psqt=true
    model.eval_scale=300
    model.factorizer=false | model.layers.g.shared=true
    model.quantization_aware=false
    model.hidden_limit=10
    data.train=[a.binpack,a.binpack]
    data.sources.1.files=a.binpack
    data.sources.1.weight=3 | data.sources.1.files=a.binpack data.sources.1.weight=1
    data.net_units_per_pawn=50
    data.validation_share=0.4
    data.validation_positions=100
    data.shuffle_positions=1000 | data.train=[a.binpack,a.binpack]
    {WIN_RATE}
    loss.scale=200
    loss.wdl=0.5
    loss.function=f.py:loss
    loss.sparsity=0.1
    loss.cross_entropy=0.1 | model.layers.o.outputs=3 model.layers.o.activation=wdl
    loss.exponent=3
    loss.asymmetry=0.5
    loss.in_offset=100 | {WIN_RATE}
    loss.in_scaling=100 | {WIN_RATE}
    loss.out_offset=100 | {WIN_RATE}
    loss.out_scaling=100 | {WIN_RATE}
    loss.weight_boost=3
    loss.weight_power=1 | loss.weight_boost=3
    loss.mate_base=0 | {WIN_RATE}
    loss.mate_bonus=0 | {WIN_RATE} loss.mate_base=0
    loss.mate_decay=0.5 | {WIN_RATE} loss.mate_base=0
    loss.endgame_reduction=0.5
    loss.endgame_error=0.5 | loss.endgame_reduction=0.5
    loss.start_lambda=0.5
    loss.end_lambda=0.5
    loss.lambda_steps=5 | loss.end_lambda=0.5
    loss.lambda_cycle=-0.5
    loss.lambda_cycle_warmup=0.8 | loss.lambda_cycle=-0.5
    loss.lambda_jitter=0.2
    loss.lambda_drift=0.2
    loss.lambda_drift_decay=0.9 | loss.lambda_drift=0.2
    loss.noise_follows_cycle=true | loss.lambda_jitter=0.2
    {RANGER}
    optimizer.bias_correction=false
    optimizer.clip=0.1
    optimizer.tensors.g_weight.clip=0.1
    optimizer.tensors.g_weight.decay=0.1
    optimizer.tensors.g_weight.shared_decay=0.1 | model.layers.g.shared=true
    optimizer.tensors.g_weight.beta1=0.5
    optimizer.tensors.g_weight.beta2=0.5
    optimizer.frozen=g_bias
    optimizer.learning_rate=0.002
    optimizer.beta1=0.5
    optimizer.beta2=0.5
    optimizer.epsilon=0.001
    optimizer.weight_decay=0.1
    optimizer.transformer_decay=0.1
    optimizer.dense_decay=0.1
    optimizer.shared_dense_decay=0.1 | model.layers.g.shared=true
    optimizer.max_gradient_norm=0.0001
    optimizer.lookahead_steps=2 | {RANGER}
    optimizer.lookahead_blend=0.9 | {RANGER}
    optimizer.average_from=1000
    optimizer.average_every=1000 | optimizer.average_from=1000
    schedule.learning_rate.1.positions=3000 | schedule.learning_rate.1.end=0.01
    schedule.learning_rate.1.start=0.002 | schedule.learning_rate.1.end=0.01
    schedule.learning_rate.1.end=0.02 | schedule.learning_rate.1.end=0.01
    schedule.learning_rate.1.shape=cosine | schedule.learning_rate.1.end=0.01
    schedule.wdl.1.positions=3000 | schedule.wdl.1.end=0.5
    schedule.wdl.1.start=0.2 | schedule.wdl.1.end=0.5
    schedule.wdl.1.end=0.9 | schedule.wdl.1.end=0.5
    schedule.wdl.1.shape=cosine | schedule.wdl.1.end=0.5
    {CYCLE}
    schedule.warmup_steps=1
    schedule.final_factor=0.5
    schedule.step_positions=1000 | schedule.decay=step
    schedule.step_factor=0.5 | schedule.decay=step schedule.step_positions=1000
    schedule.cycle_steps=30 | {CYCLE}
    schedule.cycle_warmup=0.5 | {CYCLE}
    schedule.start_divisor=2 | {CYCLE}
    schedule.final_divisor=2 | {CYCLE}
    export.layout=quantised
    export.fields.5.tensor=g_bias export.fields.6.tensor=g_weight | {LISTED}
    export.fields.1.part=shared export.fields.9.part=own | {SPLIT} export.fields.1.part=own export.fields.9.part=shared
    export.fields.1.type=int32 | {LISTED}
    export.fields.5.scale=2 | {LISTED}
    export.fields.1.rounding=truncate | {LISTED}
    export.fields.1.axes=[column,row] | {LISTED}
    export.fields.4.align=4096 | {LISTED}
    export.rounding=truncate
    export.header=4e
    export.align=4096
"""


def lines(text):
    return [line.strip() for line in text.strip().splitlines()]


def in_a_source(line):
    common = line.partition("|")[2]
    files = "a.txt" if TEXT in common else "a.binpack"
    return f"data.sources.1.{line}{'' if common else ' |'} data.train= data.sources.1.files={files}"


CASES = [*lines(OTHERS), *(f"data.{line}" for line in lines(FILTERS)), *map(in_a_source, lines(FILTERS))]
CASES = {pattern(line.partition("=")[0]): line for line in CASES}


def flags(text):
    settings = dict(each.split("=") for each in text.split())
    return [f"--{key}={value}" for key, value in settings.items() if value]


def test_each_key_has_its_case():
    assert CASES.keys() | OPERATIONAL == KEYS.keys() and not CASES.keys() & OPERATIONAL
    assert OPERATED.keys() == OPERATIONAL


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder, records = tmp_path_factory.mktemp("keys"), read_binpack(SAMPLE)[:20_000].copy()
    rows = [f"{to_board(each).fen()} | {each['score']} | {number % 2}\n" for number, each in enumerate(records[::10])]
    (folder / "a.txt").write_text("".join(rows))
    records["score"][::50], records["score"][25::50] = 32002, 31990
    write_binpack(folder / "a.binpack", records)
    (folder / "f.py").write_text(FUNCTIONS)
    (folder / "empty.yaml").write_text("run:")
    return folder, {}


@pytest.mark.acceptance
@pytest.mark.parametrize("key", CASES)
def test_it_changes_the_result(command, files, monkeypatch, key):
    """The net's bytes, or for the one key that is about validation alone, the validation loss."""
    folder, results = files
    monkeypatch.chdir(folder)

    def result(text, name="run"):
        if (text, name) not in results:
            command("train", "--config", "empty.yaml", "--run.dir", name, *flags(f"{BASE} {text}"))
            (path,) = [*Path(name).glob("final.bin"), *Path(name).glob("final.nnue")]
            results[text, name] = hash(path.read_bytes()), summary(name)["validation_loss"]
            shutil.rmtree("run", ignore_errors=True)
        return results[text, name][key == "data.validation_positions"]

    result("", "start")
    change, _, common = CASES[key].partition("|")
    assert result(f"{common} {change}") != result(common)


def threads_that_decode(command):
    found = set()
    with before_each_call(
        lambda *_: found.update(each.name for each in threading.enumerate() if "nnue-work" in each.name)
    ):
        command(*tiny("again", "--data.threads", 1))
    return len(found) == 1


def skips(command):
    Path("cut.binpack").write_bytes(SAMPLE.read_bytes()[:-9])
    command(*tiny("cut", "--data.on_error", "skip", "--data.train", "cut.binpack"))
    return summary("cut")["skipped"]["damaged places"] == 1


def caches(command):
    Path("a.txt").write_text(f"{chess.STARTING_FEN} | 20 | 0.5\n")
    command(*tiny("text", "--data.cache", "mine", "--data.train", "a.txt"))
    return any(Path("mine").glob("*.cached"))


def saves_on_the_way(command):
    found = []
    with before_each_call(lambda *_: found.append(Path("again/last.ckpt").exists())):
        command(*tiny("again", "--run.checkpoint_seconds", 0, "--run.positions", 100_000))
    return any(found)


def asks_for_a_card(command):
    if torch.cuda.is_available():
        return "fused CUDA" in command(*tiny("card", "--run.device", "cuda"))
    return "no NVIDIA card" in command.error(*tiny("card", "--run.device", "cuda"))


OPERATED = {
    "data.threads": (1, threads_that_decode),
    "data.cache": ("mine", caches),
    "data.on_error": ("skip", skips),
    "run.dir": ("there", lambda _: not Path("run").exists()),
    "run.device": ("cpu", asks_for_a_card),
    "run.devices": (2, lambda _: checkpoint("run")["environment"]["the number of ranks"] == "2"),
    "run.checkpoint_seconds": (0, saves_on_the_way),
    "run.checkpoint_positions": (9000, lambda _: Path("run/checkpoints/positions-18000.bin").exists()),
    "run.time_limit_seconds": (1000, lambda command: command(*tiny("late", "--run.time_limit_seconds", 0), status=130)),
    "run.validate_every": (8000, lambda _: list(curve("run", "validation/loss")) == [0, 16, 32, 40]),
    "export.evaluator": (True, lambda _: Path("run/final.bin.c").exists() and not Path("plain/final.bin.c").exists()),
}


@pytest.mark.acceptance
@pytest.mark.parametrize("key", OPERATED)
def test_an_operational_key_does_its_job_and_leaves_the_net_as_it_is(command, key):
    value, does_its_job = OPERATED[key]
    command(*tiny("plain"))
    command(*tiny("run", f"--{key}", value))
    assert net("there" if key == "run.dir" else "run") == net("plain")
    assert "already finished" in command(*tiny("plain", f"--{key}", value if key != "run.devices" else 1))
    assert does_its_job(command)


@pytest.mark.parametrize(
    "text",
    [
        "schedule.step_factor=0.5",
        f"schedule.warmup_steps=5 {CYCLE}",
        "schedule.final_factor=0.5 schedule.decay=constant",
        "optimizer.learning_rate=0.1 schedule.learning_rate.1.start=0.2",
        "loss.wdl=0.1 schedule.wdl.1.start=0.2",
        "optimizer.lookahead_blend=0.1",
        "optimizer.average_every=5",
        "optimizer.shared_dense_decay=0.1",
        "loss.weight_power=1",
        "loss.endgame_error=0.5",
        "loss.lambda_steps=5",
        "loss.lambda_cycle_warmup=0.5",
        "loss.lambda_drift_decay=0.5",
        "loss.noise_follows_cycle=true",
        "loss.exponent=3 loss.function=f.py:loss",
        "data.validation_positions=5 data.validation_share=0",
        "model.factorizer=false",
        "model.hidden_limit=64 model.layers.h.type=int16",
    ],
)
def test_a_key_is_refused_where_it_has_no_effect(text):
    with pytest.raises(NoEffect, match=f"{text.partition('=')[0]} has no effect"):
        clips(build_config(parse_flags(flags(f"{BASE} {text}"))))
