import sys

import chess
import chess.engine
import numpy as np
import pytest

from nnue.engine.generate import internal_score
from tests.support.games import SAMPLE, read_binpack, to_board

# Plays its first legal move with a score of 50, and dies at its 25th search.
MORTAL_ENGINE = """
import sys, chess
searches = 0
for line in sys.stdin:
    words = line.split()
    if words[0] == "position":
        board = chess.Board()
        for move in words[3:]:
            board.push_uci(move)
    searches += words[0] == "go"
    if words[0] == "quit" or searches == 25:
        break
    if words[0] == "go":
        print("info score cp 50\\nbestmove", next(iter(board.legal_moves)))
    print({"uci": "uciok", "isready": "readyok"}.get(words[0], ""), flush=True)
"""


def test_stockfish_plays_itself(command, stockfish, tmp_path):
    options = "--engine", stockfish, "--positions", 300, "--depth", 3
    assert "times 2.08" in command("data", "generate", "a.binpack", *options)
    command("data", "generate", "b.binpack", *options, "--units-per-centipawn", 1)
    scaled, plain = read_binpack(tmp_path / "a.binpack"), read_binpack(tmp_path / "b.binpack")
    ordinary = abs(plain["score"]) < 10_000
    assert len(scaled) >= 300 and all(to_board(record).is_valid() for record in scaled)
    assert np.array_equal(scaled["score"][ordinary], np.round(plain["score"][ordinary] * 2.08))
    assert "exists" in command.error("data", "generate", "a.binpack", *options)


def test_in_the_sample_mating_sides_win(sample_records):
    assert 1_000_000 < SAMPLE.stat().st_size < 2_000_000
    mates_in_one = sample_records[sample_records["score"] == 31_999]
    assert len(mates_in_one) > 1000 and np.all(mates_in_one["flags"] >> 1 == 2)


@pytest.mark.parametrize(
    ("score", "units"),
    [
        (chess.engine.Cp(-100), -208),
        (chess.engine.Cp(20_000), 30_000),
        (chess.engine.Mate(2), 31_997),
        (chess.engine.Mate(-2), -31_996),
    ],
)
def test_internal_score(score, units):
    assert internal_score(score, 2.08) == units


@pytest.mark.skipif(sys.platform == "win32", reason="the engine is a script")
def test_an_engine_that_dies_loses_no_finished_game(command, tmp_path):
    engine = tmp_path / "engine"
    engine.write_text(f"#!{sys.executable}{MORTAL_ENGINE}")
    engine.chmod(0o755)
    short = "--random-plies", 2, "--max-plies", 12
    assert "the 2 games before that are in a.binpack" in command.error(
        "data", "generate", "a.binpack", "--engine", engine, *short
    )
    assert set(read_binpack(tmp_path / "a.binpack")["score"]) == {104}
    engine.write_text("#!/bin/sh\n")
    assert "failed as a UCI engine" in command.error("data", "generate", "b.binpack", "--engine", engine)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.binpack", "engine"]
