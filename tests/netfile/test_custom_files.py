import json
import struct
from dataclasses import replace
from pathlib import Path

import chess
import numpy as np
import pytest

from nnue.errors import UserError
from nnue.model.layout import raw
from nnue.netfile.checkpoint import export_network, write_net
from nnue.netfile.convert import export_net, load_net, save_net
from tests.support.custom import ODD, config_of, lively_net, lively_network, path_of
from tests.support.games import random_game
from tests.support.simple_engine import SimpleNet

BOARDS = [board for seed in range(4) for board, *_ in random_game(seed)[::4]]
NARROW = {"model.accumulator.width": 4}


def values(command, net, *flags):
    Path("fens.txt").write_text("\n".join(board.fen() for board in BOARDS))
    return [int(line.split("\t")[3]) for line in command("eval", net, "--fens", "fens.txt", *flags).splitlines()[1:]]


def assert_same_tensors(first, second):
    assert first.tensors.keys() == second.tensors.keys()
    for name, tensor in first.tensors.items():
        assert np.array_equal(tensor, second.tensors[name]) and tensor.dtype == second.tensors[name].dtype, name


@pytest.mark.parametrize(("name", "width", "buckets"), [("simple-256", 256, 1), ("output-buckets-1024", 1024, 8)])
def test_the_file_is_what_an_engine_written_for_bullet_reads(command, name, width, buckets):
    export_net(lively_net(config_of(name)), Path("net.bin"), Path("lively"))
    data, used = Path("net.bin").read_bytes(), 2 * (769 * width + buckets * (2 * width + 1))
    assert len(data) % 64 == 0 and data[used:] == (b"bullet" * 11)[: -used % 64]
    engine = SimpleNet(data, width, buckets)
    expected = [engine.evaluate(board) for board in BOARDS]
    assert values(command, "net.bin") == expected and min(expected) < 0 < max(expected)

    for position in json.loads(Path("net.bin.vectors.json").read_text()):
        board = chess.Board(position["fen"])
        assert position["value"] == engine.evaluate(board)
        assert position["their_pieces"] == sorted(engine.rows(board, not board.turn))
        assert position["our_accumulator"] == engine.accumulator(board, board.turn).tolist()
    assert f"| {2 * 769 * width:,} | `output_weight` | int16 | {buckets} buckets" in Path("net.bin.md").read_text()

    Path("quantised.bin").write_bytes(data[:used])
    assert "name its --config" in command.error("eval", "quantised.bin", "--fens", "fens.txt")
    assert values(command, "quantised.bin", "--config", name) == expected
    command("serialize", "quantised.bin", "a.ckpt", "--config", name)
    command("serialize", "a.ckpt", "again.nnue")
    assert Path("again.nnue").read_bytes() == data


def test_raw_is_column_major_with_the_factorizer_first(tmp_path):
    """Floats from elsewhere, rounded as bullet does."""
    description, generator = config_of("buckets-1024", **NARROW).description, np.random.default_rng(0)
    shapes = [(768, 4), (10, 768, 4), 4, (4, 8, 16), (8, 16), (16, 8, 32), (8, 32), (32, 8), 8]
    floats = [generator.uniform(-0.9, 0.9, shape).astype(np.float32) for shape in shapes]
    floats[3][1, 2, :2] = 0.5 / 64, -2.5 / 64
    (tmp_path / "raw.bin").write_bytes(b"".join(each.tobytes() for each in floats))
    net = load_net(tmp_path / "raw.bin", wanted=description)
    assert np.array_equal(
        net.tensors["pieces_weight"], np.rint(255.0 * (floats[0] + floats[1]).astype(float)).reshape(-1, 4)
    )
    assert net.tensors["l1_weight"][2, :2, 1].tolist() == [1, -3]
    assert np.array_equal(net.tensors["l2_weight"], floats[5].transpose(1, 2, 0))
    write_net(net, tmp_path / "a.ckpt")
    assert_same_tensors(load_net(tmp_path / "a.ckpt"), net)

    (tmp_path / "raw.bin").write_bytes(b"".join(each.tobytes() for each in floats[1:]))
    with pytest.raises(UserError, match="bin without the shared parts"):
        load_net(tmp_path / "raw.bin", wanted=description)


def test_an_engine_rounds_our_floats_to_our_integers_even_at_ties(tmp_path):
    network = lively_network(config_of("plain"))
    network.quantization["output_weight"].own.data[0, :4] = (
        network.quantization["output_weight"].own.new_tensor([0.5, 1.5, -2.5, 3.25]) / 64
    )
    net = export_network(network, b"")
    save_net(
        replace(net, description=replace(net.description, layout=raw(net.description.tensors))), tmp_path / "raw.bin"
    )
    stored = 64 * np.fromfile(tmp_path / "raw.bin", np.float32)[769 * 32 :][:4]
    assert (
        net.tensors["output_weight"][0, 0, :4].tolist()
        == np.trunc(stored + np.sign(stored) / 2).tolist()
        == [0, 2, -2, 3]
    )
    assert stored.tolist() == pytest.approx([0.5, 1.5, -2.5, 3.25], abs=0.005)


def test_a_layout_of_ones_own(tmp_path):
    network = lively_network(config_of("integers"))
    net = export_network(network, b"")
    save_net(net, tmp_path / "a.bin")
    data = (tmp_path / "a.bin").read_bytes()
    assert data[:16] == b"NN\x01" + bytes(13) and len(data) % 4096 == 0
    bias, weight = (network.quantization[f"output_{part}"].scaled().detach().numpy() for part in ("bias", "weight"))
    assert struct.unpack_from("<5i", data, 16) == tuple(np.trunc(bias[:, 0]))
    assert struct.unpack_from("<30h", data, 36) == tuple(np.rint(weight[:, 0].T).ravel())
    assert struct.unpack_from("<12f", data, 96 + 48 * 70) == tuple(
        2 * network.quantization["kings_weight"].shared[70].detach().numpy()
    )


@pytest.mark.parametrize("name", ODD)
def test_a_net_is_the_same_in_every_file(command, name):
    net = lively_net(config_of(name))
    write_net(net, Path("a.ckpt"))
    for source, target, *flags in [
        ("a.ckpt", "own.bin"),
        ("own.bin", "raw.bin", "--layout", "raw"),
        ("raw.bin", "quantised.bin", "--layout", "quantised"),
        ("quantised.bin", "b.ckpt"),
        ("b.ckpt", "again.bin", "--config", path_of(name)),
        ("raw.bin", "from raw.bin", "--config", path_of(name)),
    ]:
        command("serialize", source, target, *flags)
        assert_same_tensors(load_net(Path(target)), net)
    assert "a custom net" in command("inspect", "own.bin") and "none on 1024" in command.out


def test_another_config_gives_other_scales_but_not_other_weights(command):
    write_net(lively_net(config_of("plain")), Path("a.ckpt"))
    text = path_of("plain").read_text()
    Path("finer.yaml").write_text(text.replace("{width: 32}", "{width: 32, scale: 181}") + "  eval_scale: 800\n")
    assert values(command, "a.ckpt", "--config", "finer.yaml") == pytest.approx(
        2 * np.array(values(command, "a.ckpt")), abs=60
    )
    for old, new, message in [
        ("32", "34", "its pieces_weight is [768, 32]"),
        ("pieces: ", "pieces: {mirror: true}", "numbered otherwise"),
    ]:
        Path("other.yaml").write_text(text.replace(old, new))
        assert message in command.error("serialize", "a.ckpt", "b.bin", "--config", "other.yaml")


def test_damaged_files_are_refused(command):
    export_net(lively_net(config_of("integers")), Path("a.bin"), Path("lively"))
    data, description = Path("a.bin").read_bytes(), Path("a.bin.description.json").read_text()
    for content, message in [
        (data[:-5000], f"but this net takes {len(data):,}"),
        (b"", "has 0 bytes"),
        (b"<html>", "a web page"),
        (b"XX" + data[2:], "starts with 585801"),
        (data[:36] + b"\0\1" + data[38:], "output_weight can't be stored: 1 of its values don't fit int8"),
        (data[:96] + b"\xff" * 4 + data[100:], "kings_weight can't be stored"),
    ]:
        Path("a.bin").write_bytes(content)
        assert message in command.error("inspect", "a.bin") and command.err.startswith("error: a.bin: ")
    Path("a.bin").write_bytes(data)
    for text, message in [
        (description[:900], "is damaged"),
        ("[]", "is damaged"),
        (description.replace('version": 3', 'version": 4'), "upgrade nnue"),
    ]:
        Path("a.bin.description.json").write_text(text)
        assert message in command.error("inspect", "a.bin") and "a.bin.description.json" in command.err


def test_a_net_whose_sums_wrap_is_not_exported(tmp_path):
    net = lively_net(config_of("plain"))
    net.tensors["output_weight"][:], net.tensors["accumulator_bias"][:] = 3000, 400
    with pytest.raises(UserError, match="32-bit sums wrap"):
        export_net(net, tmp_path / "a.bin", Path("wide"))
    assert not list(tmp_path.iterdir())
