import csv
import json

import chess
import numpy as np
import pytest

from nnue.board.fen import board_record, encode_move
from nnue.board.record import RECORD
from nnue.data.formats.binpack import reader
from nnue.errors import UserError
from tests.support.games import SAMPLE, open_file, random_game, read_binpack, to_board, to_records, write_binpack

TURNS = [turn for seed in range(60) for turn in random_game(seed)]


def chunk(payload):
    return b"BINP" + len(payload).to_bytes(4, "little") + payload


def stem(fen, move=0, result_code=0, followers=0, bits=b"", pushed=None):
    """Written from the format's description, with none of the package's code."""
    board = chess.Board(fen)
    codes = [
        12
        if square == pushed
        else 15
        if str(piece) == "k" and not board.turn
        else 2 * piece.piece_type - 1 - piece.color
        for square, piece in sorted(board.piece_map().items())
    ]
    nibbles = bytes(
        low | high << 4 for low, high in zip((codes + [0] * 32)[0:32:2], (codes + [0] * 32)[1:32:2], strict=True)
    )
    fields = [move, 0, result_code << 14, 0, followers]
    return board.occupied.to_bytes(8, "big") + nibbles + b"".join(field.to_bytes(2, "big") for field in fields) + bits


def test_random_games_come_back_as_python_chess_played_them(tmp_path):
    path = write_binpack(tmp_path / "games.binpack", to_records(TURNS))
    records = read_binpack(path)
    assert path.stat().st_size < 5 * len(TURNS)  # so they were chained, and the reader played the moves
    assert {int(move) >> 14 for move in records["move"]} == {0, 1, 2, 3}
    for record, (board, move, score, result) in zip(records, TURNS, strict=True):
        assert to_board(record).fen(en_passant="fen") == board.fen()
        assert (record["move"], record["score"], record["flags"] >> 1) == (encode_move(board, move), score, result + 1)


def test_positions_that_do_not_follow_each_other_keep_all_they_hold(tmp_path):
    records = to_records(TURNS)[np.random.default_rng(0).permutation(len(TURNS))]
    records["move"][::7] = 0
    assert np.array_equal(read_binpack(write_binpack(tmp_path / "shuffled.binpack", records)), records)


@pytest.mark.parametrize("range_bytes", [97, 1000, 4096])
def test_ranges_cover_each_chunk_once(tmp_path, range_bytes):
    records = to_records(TURNS)
    path = write_binpack(tmp_path / "games.binpack", records, chunk_bytes=700)
    assert np.array_equal(read_binpack(path, range_bytes), records)


def test_a_chunk_larger_than_the_buffers_is_read_in_parts(monkeypatch, sample_records, tmp_path):
    path = write_binpack(tmp_path / "one.binpack", sample_records, chunk_bytes=50 << 20)
    monkeypatch.setattr(reader, "_READ_BYTES", 100_000)
    assert np.array_equal(read_binpack(path, capacity=1 << 16), sample_records)


def test_binp_inside_a_chunk_is_not_taken_for_a_header(tmp_path):
    lone_kings = bytearray(stem("4k3/8/8/8/8/8/8/4K3 w - - 0 1"))
    lone_kings[12:20] = chunk(b"")[:4] + (100).to_bytes(4, "little")  # among the nibbles that no man uses
    (tmp_path / "a.binpack").write_bytes(chunk(bytes(lone_kings) * 20) * 3)
    assert len(read_binpack(tmp_path / "a.binpack", range_bytes=50)) == 60


@pytest.mark.parametrize("name", ["ep1", "made-edge", "leela-small"])
def test_published_files(shared_data, tmp_path, name):
    path = shared_data / f"{name}.binpack"
    expected, records = json.loads(path.with_suffix(".binpack.expected.json").read_text()), read_binpack(path)
    assert (len(records), records["score"].sum(dtype=np.int64)) == (expected["records"], expected["score_sum"])
    assert np.bincount(records["flags"] >> 1, minlength=3).tolist() == [
        expected[key] for key in ("losses", "draws", "wins")
    ]
    with path.with_suffix(".binpack.sample.tsv").open() as file:
        for row in csv.DictReader(file, delimiter="\t"):
            record, board = records[int(row["index"])], chess.Board(row["fen"])
            assert to_board(record).fen() == row["fen"]
            assert record["move"] == encode_move(board, chess.Move.from_uci(row["move"]))
            assert (record["score"], record["ply"]) == (int(row["score"]), int(row["ply"]))
    rewritten = write_binpack(tmp_path / "again.binpack", read_binpack(path, capacity=1 << 19), chunk_bytes=2 << 20)
    assert rewritten.read_bytes() == path.read_bytes()  # which Stockfish wrote


START = stem(chess.STARTING_FEN)
E2E4 = chess.E2 << 8 | chess.E4 << 2
PINNED = "4k3/4r3/8/8/8/8/4B3/4K3 w - - 0 1"
DAMAGED = {
    "cut off: the chunk at byte 0 needs 42 bytes and 30 remain": chunk(START)[:30],
    "cut off: the chunk at byte 42": chunk(START) + chunk(START)[:6],
    "no chunk header .* at byte 42": chunk(START) + b"BINQ" + chunk(START)[4:] + chunk(START),
    "claims 4294967295 bytes": b"BINP\xff\xff\xff\xff" + START,
    "byte 42 runs past the end": chunk(START + START[:20]),
    "byte 8 runs past the end": chunk(stem(chess.STARTING_FEN, E2E4, followers=1)),
    "more than 32 men": chunk(b"\xff" * 8 + START[8:]),
    "one king a side": chunk(stem("8/8/8/8/8/8/8/4K3 w - - 0 1")),
    "pawn stands on the first or last rank": chunk(stem("P3k3/8/8/8/8/8/8/4K3 w - - 0 1")),
    "not to move is in check": chunk(stem("4k3/4R3/8/8/8/8/8/4K3 w - - 0 1")),
    "en-passant pawn": chunk(stem(chess.STARTING_FEN, pushed=chess.E2)),
    "result that is no win": chunk(stem(chess.STARTING_FEN, result_code=3)),
    "byte 8 holds an illegal move": chunk(stem(chess.STARTING_FEN, E2E4 + 32, followers=1, bits=bytes(4))),
    "holds an illegal move": chunk(stem(PINNED, chess.E2 << 8 | chess.D3 << 2, followers=1, bits=bytes(4))),
    "a score that can't be read": chunk(stem(chess.STARTING_FEN, E2E4, followers=1, bits=b"\x07\xff\xff\xff")),
}


@pytest.mark.parametrize("message", DAMAGED)
def test_damage_is_named(tmp_path, message):
    (tmp_path / "bad.binpack").write_bytes(DAMAGED[message])
    with pytest.raises(UserError, match=rf"bad\.binpack: .*{message}"):
        read_binpack(tmp_path / "bad.binpack")


@pytest.mark.parametrize("tail", [lambda data: data[:-1000], lambda data: data + bytes(3 << 20)])
def test_an_unfinished_download_is_refused_on_opening(tmp_path, tail):
    (tmp_path / "cut.binpack").write_bytes(tail(SAMPLE.read_bytes() * 3))
    with pytest.raises(UserError, match="cut off"):
        open_file(tmp_path / "cut.binpack")


def test_a_chunk_that_no_range_can_find_is_reported(tmp_path):
    data = bytearray(SAMPLE.read_bytes() * 4)
    data[len(data) // 4 + 4 : len(data) // 4 + 40] = b"\xff" * 36
    (tmp_path / "a.binpack").write_bytes(data)
    with pytest.raises(UserError, match=f"the chunk at byte {len(data) // 4} claims"):
        read_binpack(tmp_path / "a.binpack", range_bytes=300_000)


def test_random_damage_gives_an_error_or_sound_positions(tmp_path):
    clean = write_binpack(tmp_path / "a.binpack", to_records(TURNS[:300]), chunk_bytes=400).read_bytes()
    generator, refused = np.random.default_rng(0), 0
    unsound = chess.Status.MISSING_KING | chess.Status.TOO_MANY_KINGS
    unsound |= chess.Status.PAWNS_ON_BACKRANK | chess.Status.OPPOSITE_CHECK
    for _ in range(600):
        data = np.frombuffer(clean, np.uint8).copy()
        data[generator.integers(len(data), size=generator.integers(1, 3))] ^= 1 << int(generator.integers(8))
        data.tofile(tmp_path / "a.binpack")
        try:
            records = read_binpack(tmp_path / "a.binpack", range_bytes=300)
        except UserError:
            refused += 1
        else:
            assert len(records) > 290  # no chunk was passed over
            assert not any(to_board(record).status() & unsound for record in records[::25])
    assert 100 < refused < 600


def test_record_is_40_bytes():
    assert np.array([board_record(chess.Board())], RECORD).nbytes == 40
