"""Every decoder, against python-chess and against the published files."""

import csv
import gzip
import json
from functools import cache
from pathlib import Path

import chess
import numpy as np
import pytest

from nnue.board.fen import encode_move
from nnue.board.record import MATE, NO_PLY, RECORD, TEXT_MATE, UNSCORED, copy_records
from nnue.data.compression import compress
from nnue.data.config import DataConfig, FilterConfig
from nnue.data.formats.text import file as text_file
from nnue.data.stream import Stream
from nnue.errors import UserError
from tests.support.formats import BINARY, TEXT, WITHOUT_MOVES, WRITERS, encode, games
from tests.support.games import ROOT, open_file, read_file, to_board, to_records, write_binpack

GAMES = {False: games(24), True: games(24, chess960=True)}
PUBLISHED = sorted(
    path.name.removesuffix(".expected.json") for path in (ROOT.parent / "shared" / "data").glob("*.json")
)


@cache
def encoded(name, chess960=False):
    return encode(name, GAMES[chess960])


def saved(tmp_path, data, name="data"):
    (tmp_path / name).write_bytes(data)
    return tmp_path / name


def in_ranges(file, size):
    records, hashes = np.empty(1 << 16, RECORD), np.empty(1 << 16, np.uint32)
    ranged = file.in_ranges("", 2)
    return copy_records(
        *(
            records[:n].copy()
            for at in range(0, ranged.size, size)
            for n in ranged.blocks(at, at + size, records, hashes)
        )
    )


@pytest.mark.parametrize("chess960", [False, True])
@pytest.mark.parametrize("name", WRITERS)
def test_random_games_come_back_as_python_chess_played_them(tmp_path, monkeypatch, name, chess960):
    if chess960 and name.startswith("sf-"):
        pytest.skip("the format has no Chess960")
    monkeypatch.setattr(text_file, "_BLOCK_BYTES", 5000)
    path, turns = saved(tmp_path, encoded(name, chess960)), [turn for game in GAMES[chess960] for turn in game]
    if name == "bulletformat":
        turns = [(board if board.turn else board.mirror(), None, *labels) for board, _, *labels in turns]
        turns = [(chess.Board(board.board_fen() + " w - - 0 1"), *rest) for board, *rest in turns]
    expected = to_records(turns)
    assert {int(move) >> 14 for move in expected["move"]} == {0, 1, 2, 3} or name == "bulletformat"
    if name in WITHOUT_MOVES:
        expected["move"] = 0
    if name in ("bulletformat", "lichess-jsonl"):
        expected["ply"] = expected["clock"] = 0
        expected["flags"] |= NO_PLY | 6 * (name == "lichess-jsonl")
    file = open_file(path)
    assert (file.format, file.notes) == (name, [])
    assert read_file(path).tolist() == expected.tolist()
    assert np.array_equal(in_ranges(file, 1001), expected)


@pytest.mark.parametrize("name", PUBLISHED)
def test_published_files(command, shared_data, name):
    path = shared_data / name
    expected, found = (
        json.loads(Path(f"{path}.expected.json").read_text()),
        json.loads(command("data", "stats", path, "--json")),
    )
    found |= {"records": found["positions"], "piece_count_sum": int(np.arange(33) @ found["men"])}
    shared = expected.keys() & found.keys()
    assert {"format", "records", "score_sum"} <= shared
    assert {key: found[key] for key in shared} == {key: expected[key] for key in shared}
    assert not any("opposed" in warning for warning in found["warnings"]) and not found["files"][0]["notes"]
    if "sample_every" not in expected:
        return
    records = read_file(path)
    with Path(f"{path}.sample.tsv").open() as file:
        for row in csv.DictReader(file, delimiter="\t"):
            record, board = records[int(row["index"])], chess.Board(row["fen"], chess960=True)
            assert to_board(record, chess960=True).epd() == board.epd()
            flags, score = int(record["flags"]), int(record["score"])
            mate = f"#{'-' * (score < 0)}{(MATE - abs(score) + 1) // 2}"
            assert ("-" if flags & UNSCORED else mate if flags & TEXT_MATE else str(score)) == row["score"]
            assert ["-1", "0", "1", "-"][flags >> 1 & 3] == row["result"]
            assert ("-" if flags & NO_PLY else str(record["ply"])) == row["ply"]
            if row["move"] not in ("-", *map(str, board.legal_moves)):  # castling by two squares
                board = chess.Board(row["fen"])
            assert record["move"] == (0 if row["move"] == "-" else encode_move(board, chess.Move.from_uci(row["move"])))


@pytest.mark.parametrize("extension", [".gz", ".zst"])
@pytest.mark.parametrize("name", ["viriformat", "sf-bin", "csv", "pgn-engine"])
def test_packed_files(tmp_path, name, extension):
    data = encoded(name) * 2
    packed = compress(data[:9999], extension) + compress(data[9999:], extension)
    expected = read_file(saved(tmp_path, data, "plain"))
    assert np.array_equal(read_file(saved(tmp_path, packed)), expected)
    assert np.array_equal(in_ranges(open_file(tmp_path / "data"), 1 << 14), expected)
    with pytest.raises(UserError, match=r"cut: the \w+ stream is cut off"):
        in_ranges(open_file(saved(tmp_path, packed[:-200], "cut")), 1 << 14)
    salvaged = read_file(tmp_path / "cut", on_error="skip")
    assert 0 < len(salvaged) < len(expected) and np.array_equal(salvaged[:-1], expected[: len(salvaged) - 1])


def test_text_is_parsed_once_and_again_when_it_changes(tmp_path, monkeypatch, cache_folder):
    path = saved(tmp_path, encoded("text-pipe"))
    first = in_ranges(open_file(path), 1 << 14)
    with monkeypatch.context() as patch:
        patch.setattr(text_file, "read_blocks", None)
        assert np.array_equal(in_ranges(open_file(path), 1 << 14), first)
    assert not np.array_equal(in_ranges(open_file(path, view="side"), 1 << 14), first)
    path.write_bytes(encoded("text-pipe") * 2)
    assert len(in_ranges(open_file(path), 1 << 14)) == 2 * len(first)
    assert len(list(cache_folder.glob("*.cached"))) == 1


def test_with_matching_units_all_formats_give_the_same_targets(tmp_path):
    def labels(path, **settings):
        everything = FilterConfig(placeholder_zero=False, capture=False)
        stream = Stream(DataConfig(train=[str(path)], filters=everything, validation_share=0, **settings), 0)
        ((records, _),) = stream.read_epoch([10**5], 0)
        return sorted(zip(records["score"].tolist(), (records["flags"] >> 1 & 3).tolist(), strict=True))

    binpack = write_binpack(tmp_path / "a.binpack", to_records([turn for game in GAMES[False] for turn in game]))
    as_stored, doubled = labels(binpack), labels(binpack, units_per_pawn=100, net_units_per_pawn=200)
    assert doubled == [(2 * score, result) for score, result in as_stored]
    for name in WRITERS.keys() - {"lichess-jsonl"}:
        path = saved(tmp_path, encoded(name), name)
        assert labels(path) == labels(path, units_per_pawn=208, net_units_per_pawn=208) == as_stored
        assert labels(path, net_units_per_pawn=200) == doubled or name.startswith("sf-")


def test_a_game_is_held_out_in_every_format_that_has_its_moves(tmp_path):
    binpack = write_binpack(tmp_path / "a.binpack", to_records([turn for game in GAMES[False][:1] for turn in game]))
    hashes = []
    for path in [
        binpack,
        *(saved(tmp_path, encode(name, GAMES[False][:1]), name) for name in ("viriformat", "sf-bin", "pgn-engine")),
    ]:
        file, found = open_file(path).in_ranges("", 1), np.empty(1 << 16, np.uint32)
        hashes += found[: next(file.blocks(0, file.size, np.empty(1 << 16, RECORD), found))].tolist()
    assert len(hashes) == 4 * len(GAMES[False][0]) and len(set(hashes)) == 1


def test_other_engines_mates_become_stockfishs(tmp_path):
    board, move, _, _ = GAMES[False][0][0]
    scores = {32_397: 31_997, -32_760: -31_993, 31_990: 31_990, 31_350: 31_350, 20_000: 28_999, -100: -208}
    path = saved(tmp_path, encode("marlinformat", [[(board, move, score, 0) for score in [*scores, -32_002]]]))
    ((records, _),) = Stream(DataConfig(train=[str(path)], net_units_per_pawn=208, validation_share=0), 0).read_epoch(
        [99], 0
    )
    assert sorted(records["score"]) == sorted(scores.values())


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "is empty"),
        (b"\xef\xbb\xbf\r\n\r\n", "is empty"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (b"<!DOCTYPE html>", "web page"),
        (gzip.compress(b"<html>"), "web page"),
        (b"\xfd7zXZ\x00" + bytes(50), "xz archive"),
        (b"Dear diary", "none of its first 50 lines has a FEN"),
        (chess.STARTING_FEN.encode("utf-16"), "UTF-16"),
        (bytes(4096), "it is no binpack"),
        (np.random.default_rng(0).bytes(40_000), "not training data"),
    ],
    ids=range(10),
)
def test_what_is_no_data(tmp_path, data, message):
    with pytest.raises(UserError, match=f"data: .*{message}"):
        open_file(saved(tmp_path, data))


@pytest.mark.parametrize("name", BINARY)
def test_a_cut_off_binary_file_is_refused_on_opening(tmp_path, name):
    data = encoded(name) * 40
    for cut in (1, 4, 28, 36, len(WRITERS[name](GAMES[False][-1])) - 28):
        with pytest.raises(UserError, match=r"cut off.* byte \d+"):
            open_file(saved(tmp_path, data[:-cut]))
    with pytest.raises(UserError, match=r"damaged.* byte \d+"):
        open_file(saved(tmp_path, data + bytes(32 * 40 * 400)))


UNSOUND = (
    chess.Status.MISSING_KING
    | chess.Status.TOO_MANY_KINGS
    | chess.Status.PAWNS_ON_BACKRANK
    | chess.Status.OPPOSITE_CHECK
)


@pytest.mark.parametrize("name", ["binpack", *WRITERS])
def test_random_damage_is_reported_or_skipped_and_counted(tmp_path, name):
    """Whatever is read is a sound position, and none is lost without a word."""
    played, generator, refused = GAMES[False][:6], np.random.default_rng(0), 0
    clean = to_records([turn for game in played for turn in game])
    whole = (
        write_binpack(tmp_path / "data", clean, chunk_bytes=200).read_bytes()
        if name == "binpack"
        else encode(name, played)
    )
    for _ in range(150 if name not in TEXT else 40):
        data, at = bytearray(whole), int(generator.integers(len(whole) // 4, len(whole)))
        size = int(generator.choice([1, 1, 9, 90]))
        data[at : at + size] = generator.bytes(len(data[at : at + size]))
        path = saved(tmp_path, bytes(data))
        file = open_file(path, on_error="skip")
        salvaged = read_file(path, on_error="skip") if name in TEXT else in_ranges(file, 333)
        assert len(salvaged) >= len(clean) / 2
        assert not any(to_board(record).status() & UNSOUND for record in salvaged[::40])
        try:
            records = read_file(path) if name in TEXT else in_ranges(open_file(path), 333)
        except UserError as error:
            refused += 1
            assert f"{path}: " in str(error) and ("line " if name in TEXT else "byte ") in str(error)
            assert name in TEXT or file.damage.places > 0
        else:
            assert np.array_equal(records, salvaged) and not file.damage.places
            assert len(records) >= len(clean) - (
                9 if name.startswith("pgn") or name == "binpack" else 3 * (name in TEXT)
            )
    assert refused > 10


def test_limits(tmp_path):
    shuffle = [chess.Move.from_uci(move) for move in ("g1f3", "g8f6", "f3g1", "f6g8")]
    four = WRITERS["viriformat"]([(chess.Board(), move, 0, 0) for move in shuffle])
    assert len(read_file(saved(tmp_path, four[:32] + four[32:-4] * 5000 + bytes(4)))) == 20_000
    with pytest.raises(UserError, match="game at byte 0 is longer than the limit of 20000 plies"):
        read_file(saved(tmp_path, four[:32] + four[32:-4] * 5001 + bytes(4)))
    for name, filling in [("text-pipe", b" "), ("pgn-engine", b"{ }\n"), ("sf-plain", b"note\n")]:
        for size in (1 << 20, 5 << 20):
            data = encoded(name)
            middle = data.index({"text-pipe": b"|", "pgn-engine": b"{", "sf-plain": b"move"}[name], len(data) // 2)
            path = saved(tmp_path, data[:middle] + filling * (size // len(filling) + 1) + data[middle:])
            with pytest.raises(UserError, match="is longer than the limit of 1,048,576 bytes"):
                read_file(path)
            assert 0 < len(read_file(saved(tmp_path, data, "whole"))) - len(read_file(path, on_error="skip")) <= 60
