"""From a config to a net."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from nnue.errors import UserError
from nnue.features.walk import walk
from nnue.netfile.hazards import value_ranges
from nnue.training.clips import clips
from nnue.training.folder import RunFolder
from nnue.training.reading import parse_flags, read_settings
from nnue.training.settings import build_config
from tests.support.custom import EXAMPLES, FOLDER, LADDER, ODD, config_of, lively_net, path_of
from tests.support.steps import spread

ACTIVATIONS = {
    "none": lambda x: x,
    "relu": F.relu,
    "crelu": lambda x: x.clamp(0, 1),
    "screlu": lambda x: x.clamp(0, 1) ** 2,
    "dual": lambda x: torch.cat([x, x * x], 1).clamp(0, 1),
    "pairwise": lambda x: x.clamp(0, 1).unflatten(1, (2, -1)).prod(1),
    "hardswish": F.hardswish,
    "sigmoid": torch.sigmoid,
    "tanh": torch.tanh,
    "wdl": lambda x: (x.softmax(1) @ x.new_tensor([[0], [0.5], [1]])).logit(),
}


def in_floats(model, net, records):
    """The config, read as a diagram of float64 layers."""
    floats = {
        name: torch.tensor(net.tensors[name]).double() / spec.scale for name, spec in net.description.tensors.items()
    }
    indices, bucket = map(torch.tensor, walk(records, net.description.inputs))

    def sums(suffix):
        return F.pad(torch.cat([floats[name + suffix] for name in model.inputs]), (0, 0, 0, 1))[indices].sum(2)

    x = torch.cat([*map(ACTIVATIONS[model.accumulator.activation], sums("_weight") + floats["accumulator_bias"])], 1)
    outputs = {}
    for name, layer in model.layers.items():
        x, stack = torch.cat([outputs[each] for each in layer.input] or [x], 1), bucket * layer.bucketed
        x = torch.einsum("poi,pi->po", floats[f"{name}_weight"][stack], x) + floats[f"{name}_bias"][stack]
        gate, gated = x.chunk(2, dim=1) if layer.activation == "gated" else (None, None)
        x = ACTIVATIONS[layer.activation](x) if gate is None else ACTIVATIONS[layer.gate](gate) * gated
        outputs[name] = x = x + sum(outputs[each] for each in layer.add)
    if model.psqt:
        x = x + (sums("_psqt")[0] - sums("_psqt")[1]).gather(1, bucket[:, None]) / 2
    return model.eval_scale * x[:, 0].numpy()


@pytest.mark.parametrize(
    "name", [name for name in (*ODD, *LADDER, *EXAMPLES) if name not in ("functions", "examples/stacks-192")]
)
def test_the_engines_numbers_are_the_float_nets_up_to_rounding(sample_records, name):
    config, records = (
        config_of(name, **({} if name in ODD else {"model.accumulator.width": 16})),
        spread(sample_records, 300),
    )
    net = lively_net(config)
    expected = in_floats(config.model, net, records)
    assert np.abs(net.evaluate(records).value - expected).mean() < 0.04 * expected.std() + 0.5

    ranges = value_ranges(net)
    for _, values in net.layers(records):
        for node, found in values.items():
            assert ((ranges[node][0] - 1e-9 <= found) & (found <= ranges[node][1] + 1e-9)).all()


def test_a_users_feature_set_can_equal_a_built_in_one(sample_records):
    keys = {"model.inputs.pieces.material": f"{FOLDER}/functions.py:material"}
    records, ours = spread(sample_records, 500), config_of("plain", **keys).description.inputs
    theirs = walk(records, config_of("functions").description.inputs)[0][:, :, :32]
    assert np.array_equal(walk(records, ours)[0], np.where(theirs < 1536, theirs, -1))


FUNCTIONS = """
def wide(perspective, king, colour, piece, square): return 13 * square
def fraction(perspective, king, colour, piece, square): return square / 2
def never(*man): return None
def short(square): return square
def broken(men):
    return 10 // (men - 7) ** 2 % 2
def nine(men): return men // 4
def unknown(kings): return 0
def huge(our_pawns, their_pawns, knights, bishops, rooks, queens): return 0
def uneven(x): return x.dense("a", 4) + x.dense("b", 5)
def twice(x): return x.dense("a", 1) + x.dense("b", 1)
def same(x): return x.dense("a", 4).dense("a", 1)
def nothing(x): x.dense("a", 1)
def gelu(x): return x.dense("a", 1).activate("gelu")
def code(x): return x.dense("a[0]; //", 1)
"""
PIECES, OUTPUT = "--model.inputs.pieces", "--model.layers.output"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (f"{OUTPUT}.activation gelu", "model.layers.output.activation is 'gelu'; it must be one of none, relu"),
        (f"{OUTPUT}.output 2", "unknown key model.layers.output.output; did you mean outputs"),
        (f"{OUTPUT}.outputs 2", "model.layers.output: it gives 2 values"),
        (f"{OUTPUT}.outputs 0", "model.layers.output: outputs is 0"),
        (f"{OUTPUT}.activation pairwise", "model.layers.output: the number of outputs is 1; it must be even"),
        (f"{OUTPUT}.activation wdl", "model.layers.output: .*3 for wdl"),
        (f"{OUTPUT}.gate relu", "model.layers.output.gate has no effect"),
        (f"{OUTPUT}.type float32", "model.layers.output: bias_type is 'int16'"),
        (f"{OUTPUT}.shift 20", "model.layers.output: an output of 1 would be the integer 0.01556"),
        (f"{OUTPUT}.outputs 4 --model.layers.top.add output", "model.layers.top.add: vectors of 1 and 4 values"),
        ("--model.layers.top.input outptu", "model.layers.top.input: .* did you mean output"),
        ("--model.layers.a.outputs 3 --model.layers.b.input output", "model.layers.a: no later layer reads it"),
        ("--model.layers.pieces.outputs 1", "2 inputs or layers are called pieces"),
        ("--model.layers.1st.outputs 1", "a layer can't be called '1st'"),
        ("--model.accumulator.width 33", "model.accumulator.width is 33; it must be even"),
        ("--model.net stockfish-17", "model.inputs has no effect while model.net is stockfish-17"),
        (f"{PIECES}.king_buckets {'0 ' * 32}", "king_buckets has 32 numbers; give 64, or with mirror"),
        (f"{PIECES}.mirror true {PIECES}.king_buckets {'0 ' * 63} 1", "king_buckets differs on files e to h"),
        (f"{PIECES}.kind threats {PIECES}.merge_kings true", "pieces.merge_kings has no effect for threats"),
        (f"{PIECES}.kind threats {PIECES}.factorizer true", "give a factorizer_function"),
        (f"{PIECES}.function f.py:wide", "model.inputs.pieces.rows is 0"),
        (
            f"{PIECES}.function f.py:wide {PIECES}.rows 768",
            r"f.py:wide gives 780 for .* square=60; .* 0 to 767 or None",
        ),
        (f"{PIECES}.function f.py:fraction {PIECES}.rows 768", "f.py:fraction gives 4.0 for"),
        (f"{PIECES}.function f.py:never {PIECES}.rows 768", "f.py:never gives None for every feature"),
        (f"{PIECES}.function f.py:short {PIECES}.rows 768", "f.py:short failed for the arguments .* takes 1 pos"),
        ("--model.buckets 2 --model.bucket_function f.py:broken", "broken failed for men=7 in line 7: ZeroDivision"),
        ("--model.buckets 8 --model.bucket_function f.py:nine", "nine gives 8 for men=32; .* model.buckets is 8"),
        ("--model.bucket_function f.py:unknown", "f.py:unknown takes kings"),
        ("--model.bucket_function f.py:huge", "model.bucket_function: f.py:huge: a table .* use fewer counts"),
        ("--model.bucket_function f.py:nin", "f.py has no function nin; did you mean nine"),
        ("--model.bucket_function g.py:nine", "model.bucket_function: there is no file g.py"),
        ("--model.bucket_function nine", "a file and a function in it"),
        ("--model.bucket_function plain.yaml:nine", "can't be loaded: SyntaxError"),
        ("--model.bucket_table 0 0", "model.bucket_table has 2 numbers"),
        ("--model.buckets 257", "model.buckets is 257"),
        ("--model.head f.py:uneven", "f.py:uneven failed in line 11: vectors of 4 and 5 values"),
        ("--model.head f.py:twice", "f.py:twice: one dense layer must read the accumulators"),
        ("--model.head f.py:same", "2 inputs or layers are called a"),
        ("--model.head f.py:nothing", "f.py:nothing returns None"),
        ("--model.head f.py:gelu", "f.py:gelu failed in line 15: there is no activation called 'gelu'"),
        ("--model.head f.py:code", "a layer can't be called"),
        ("--export.fields.1.tensor pieces_weight", "export.fields leaves out accumulator_bias"),
        ("--export.fields.1.tensor l0w", "export.fields.1.tensor: the net has no tensor 'l0w'"),
        ("--export.fields.1.tensor pieces_weight --export.fields.1.scale 181", "computes with pieces_weight at 255"),
        ("--export.fields.1.tensor pieces_weight --export.fields.1.axes row", "an order of row, column"),
        ("--export.fields.first.tensor pieces_weight", "export.fields is a list"),
        ("--export.header NNUE", "export.header is 'NNUE'"),
        ("ALL --export.fields.5.tensor output_bias", "has output_bias as merged and merged"),
        ("ALL --export.fields.3.type int8", "export.fields.3: output_weight may reach 512, .* to 1.984 or less"),
        ("ALL --export.fields.3.type int8 --optimizer.clip 2", "export.fields.3: output_weight may reach 2,"),
        ("--optimizer.clip 2.1", "optimizer.clip: output_bias may reach 2.1, .* 16320 doesn't fit int16"),
        (f"{PIECES}.type int8 {PIECES}.clip 0.5", "model.inputs.pieces.clip: pieces_weight may reach 0.5"),
        ("--optimizer.tensors.output.clip 1", "optimizer.tensors.output: the net has no such tensor"),
        ("--loss.in_offset 3", "loss.in_offset has no effect while loss.name is sigmoid"),
        ("--loss.wdl 0.3 --loss.start_lambda 0.7", "loss.start_lambda has no effect with loss.wdl"),
        ("--schedule.wdl.1.end 1 --schedule.wdl.2.end 0", "schedule.wdl.1.positions is 0"),
        ("--schedule.learning_rate.1.end 0 --schedule.learning_rate.1.shape exponential", "to start or end at 0"),
    ],
)
def test_an_impossible_description_is_refused(tmp_path, monkeypatch, flags, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "f.py").write_text(FUNCTIONS)
    (tmp_path / "plain.yaml").write_text(path_of("plain").read_text())
    names = ["pieces_weight", "accumulator_bias", "output_weight", "output_bias"]
    flags = flags.replace("ALL", " ".join(f"--export.fields.{n}.tensor {name}" for n, name in enumerate(names, 1)))
    settings = read_settings(tmp_path / "plain.yaml")
    settings = {key: value for key, value in settings.items() if not ("model.head" in flags and ".layers." in key)}
    with pytest.raises(UserError, match=message):
        clips(build_config(settings | parse_flags(flags.split())))


def test_the_most_particular_clip_counts():
    keys = {"optimizer.clip": 0.2, "model.inputs.kings.clip": 0.3, "optimizer.tensors.a_bias.clip": 0.4}
    found = clips(config_of("integers", **keys))
    assert [found.get(name) for name in ("pairs_weight", "kings_weight", "a_bias", "kings_psqt")] == [
        0.2,
        0.3,
        0.4,
        None,
    ]


@pytest.mark.parametrize("name", [*ODD, *LADDER, *EXAMPLES])
def test_the_resolved_config_reads_back(tmp_path, name):
    RunFolder(tmp_path).write_config([config_of(name)])
    assert build_config(read_settings(tmp_path / "config.yaml")) == config_of(name)


def test_a_description_as_people_type_it(tmp_path):
    def read(text):
        (tmp_path / "a.yaml").write_text(text)
        return read_settings(tmp_path / "a.yaml")

    clean = (
        "model:\n  inputs:\n    a: {king_buckets: [0, 1, 2, 3]}\n  layers:\n    x: {activation: hardswish}\n    y:\n"
    )
    for old, new in [
        ("[0, 1, 2, 3]", "[[0, 1], [2, 3],]"),
        ("[0, 1, 2, 3]", "[0 1,\n      2 3]"),
        ("[0, 1, 2, 3]", "'0, 1, 2,3,'"),
        ("x: {activation: hardswish}", "X: {Activation: Hard-Swish}"),
    ]:
        assert read(clean.replace(old, new)) == read(clean)
    swapped = read(clean.replace("    y:\n", "").replace("    x:", "    y:\n    x:"))
    assert RunFolder.of("a", swapped).path != RunFolder.of("a", read(clean)).path
    for text, message in [
        (clean + "    x:\n", "line 7: model.layers.x is set twice"),
        ("model.layers: [{outputs: 1}]", "gives each item a name"),
    ]:
        with pytest.raises(UserError, match=message):
            read(text)
