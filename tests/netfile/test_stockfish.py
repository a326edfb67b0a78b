import hashlib

import chess
import numpy as np
import pytest

from nnue.board.fen import board_records
from nnue.errors import UserError
from nnue.model.presets import preset
from nnue.netfile import leb128
from nnue.netfile.convert import load_net, save_net
from tests.support.games import golden
from tests.support.nets import random_net

# The first words of each release's files: version, file hash, and (after the comment) the transformer's hash.
WORDS = {
    "stockfish-12": (0x7AF32F16, 0x3E5AA6EE, 0x5D69D7B8),
    "stockfish-14": (0x7AF32F20, 0x3C103E72, 0x5F2348B8),
    "stockfish-14.1": (0x7AF32F20, 0x1C102EEC, 0x7F2344B8),
    "stockfish-15": (0x7AF32F20, 0x1C102EF2, 0x7F2344B8),
    "stockfish-15.1": (0x7AF32F20, 0x1C102EF2, 0x7F2344B8),
    "stockfish-16": (0x7AF32F20, 0x1C102B72, 0x7F2340B8),
    "stockfish-16.1": (0x7AF32F20, 0x1C103072, 0x7F2358B8),
    "stockfish-17": (0x7AF32F20, 0x1C1020F2, 0x7F2354B8),
    "stockfish-18": (0x7AF32F20, 0xEC102EF2, 0x8F2344B8),
    "stockfish-19": (0x6A448AFA, 0xA85B2205, 0xCB685313),
    "stockfish-small": (0x7AF32F20, 0x1C103C92, 0x7F234DB8),
}


def test_official_net_gives_the_engines_integers(official_net):
    assert hashlib.sha256(official_net.read_bytes()).hexdigest().startswith("ad9b42354671")
    rows = golden("eval-nn-ad9b42354671")
    evaluation = load_net(official_net).evaluate(board_records(chess.Board(row["fen"]) for row in rows))
    assert evaluation.psqt.tolist() == [int(row["psqt"]) for row in rows]
    assert evaluation.positional.tolist() == [int(row["positional"]) for row in rows]


def test_official_net_comes_back_from_a_checkpoint_byte_for_byte(official_net, command, tmp_path):
    command("serialize", official_net, "net.ckpt")
    command("serialize", "net.ckpt", "again.nnue")
    assert (tmp_path / "again.nnue").read_bytes() == official_net.read_bytes()


@pytest.mark.parametrize("name", WORDS)
def test_each_preset_has_its_releases_hashes_and_is_recognised(tmp_path, name):
    net = random_net(preset(name))
    save_net(net, tmp_path / "a.nnue")
    data, start = (tmp_path / "a.nnue").read_bytes(), 12 + len(net.comment)
    assert tuple(np.frombuffer(data[:8] + data[start : start + 4], "<u4")) == WORDS[name]
    assert data[start + 4 :].startswith(b"COMPRESSED_LEB128") == (name >= "stockfish-16")
    again = load_net(tmp_path / "a.nnue")
    assert (again.description.name, again.comment) == (name, net.comment)
    assert all(np.array_equal(again.tensors[key], tensor) for key, tensor in net.tensors.items())


@pytest.mark.parametrize(("name", "value"), [("stockfish-16", -1), ("stockfish-17", 0)])
def test_value_follows_each_releases_division(name, value):
    assert preset(name).value(np.array([-15]), np.array([-2])).tolist() == [value]


def test_15_and_15_1_are_asked_about_only_when_content_cannot_tell(command, tmp_path):
    net = random_net(preset("15.1"))
    net.tensors["dense1_weight"][:] = 0
    save_net(net, tmp_path / "a.nnue")
    assert "fits both Stockfish 15 and 15.1" in command.error("serialize", "a.nnue", "b.nnue")
    for release in ("15", "15.1"):
        assert f"a stockfish-{release} net" in command("serialize", "a.nnue", "b.nnue", "--release", release)
    assert "fits both" in command.error("inspect", "a.nnue", "--release", "16")


def test_leb128_is_the_shortest_form():
    values = np.array([63, 64, -1, -64, -65, 2**31 - 1, -(2**31)], np.int32)
    data = leb128.encode(values)
    assert data.tobytes() == bytes.fromhex("3f c000 7f 40 bf7f ffffffff07 8080808078")
    decoded = np.empty_like(values)
    assert leb128.decode(data, decoded) == (17, True) and np.array_equal(decoded, values)
    assert leb128.decode(data, np.empty(7, np.int16)) == (7, False)  # the first that doesn't fit
    assert leb128.decode(data, np.empty(6, np.int32)) == (12, True)
    assert leb128.decode(data[:-1], decoded) == (16, False)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: b"", "the file is empty"),
        (lambda data: b"not a net at all", "at byte 0 a Stockfish net has the version .*7AF32F20, not 20746F6E"),
        (
            lambda data: data[:4] + bytes(4) + data[8:],
            "at byte 4 its hash is 00000000, not .*1C103C92 .stockfish-small",
        ),
        (lambda data: b"\n<!DOCTYPE html><html>", "it is a web page"),
        (lambda data: b"version https://git-lfs.github.com/spec/v1\n", "it is a Git LFS pointer"),
        (lambda data: data[:-1], "cut off: dense2_weight at byte"),
        (lambda data: data[:100_000], "cut off: halfka_v2_hm_weight at byte"),
        (lambda data: data + b"\0", "should end here, but 1 bytes follow"),
        (lambda data: data[:8] + b"\xff\xff\xff\xff" + data[12:], "the comment at byte 12 needs 4294967295 bytes"),
        (lambda data: data.replace(b"_LEB128", b"_LEB129"), "should start with COMPRESSED_LEB128"),
        (lambda data: data[:9000] + b"\xff" * 9 + data[9009:], r"at byte 900\d: halfka_v2_hm_weight should be"),
        (lambda data: data.replace(bytes.fromhex("2a713363"), bytes(4)), "hash of stack 0 should be 6333712A"),
    ],
)
def test_damage_is_named(tmp_path, damage, message):
    path = tmp_path / "a.nnue"
    save_net(random_net(preset("stockfish-small")), path)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(UserError, match=message):
        load_net(path)
