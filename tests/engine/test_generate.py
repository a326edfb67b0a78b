import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import chess
import chess.engine
import numpy as np
import pytest

from nnue.engine.self_play import internal_score
from tests.support import scripted_engine
from tests.support.games import ROOT, SAMPLE, engine_script, read_binpack, read_file, to_board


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
    engine = engine_script("engine", scripted_engine)
    short = "--random-plies", 2, "--max-plies", 22, "--processes", 1, "--option", "Style=crash"
    assert "the 3 games before that are in a.binpack" in command.error(
        "data", "generate", "a.binpack", "--engine", engine, *short
    )
    records = read_binpack(tmp_path / "a.binpack")
    assert len(records) == 44 and records["score"].tolist() == [
        208 * scripted_engine.lead(to_board(each)) for each in records
    ]
    engine.write_text("#!/bin/sh\n")
    assert "failed as a UCI engine" in command.error("data", "generate", "b.binpack", "--engine", engine)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.binpack", "a.binpack.unfinished", "engine"]


def split_games(records):
    return np.split(records, np.flatnonzero(np.diff(records["ply"].astype(int)) != 1) + 1)


def test_books_nodes_and_adjudication(command, stockfish):
    start = "4k3/8/8/8/8/8/PPP5/RN1QK3 w - - 0 1"
    Path("book.epd").write_text(
        f"\ufeff{start[:-4]} id 1;\r\n\r\n3bk3/4p3/8/8/8/8/4P3/3BK3 b - - 0 1\r\n", encoding="utf-8"
    )
    limits = (
        "--nodes",
        300,
        "--win-score",
        400,
        "--win-plies",
        3,
        "--draw-score",
        90,
        "--draw-plies",
        4,
        "--draw-from",
        6,
    )
    command(
        "data",
        "generate",
        "a.vf",
        "--engine",
        stockfish,
        "--book",
        "book.epd",
        "--positions",
        8,
        *limits,
        "--option",
        "Hash=1",
    )
    found = {
        to_board(game[0]).fen() == start: (len(game), game[0]["flags"] >> 1) for game in split_games(read_file("a.vf"))
    }
    assert found == {True: (3, 2), False: (5, 1)}

    Path("book.pgn").write_text('[Event "?"]\n\n1. e4 c5 (1... e5) 2. Nf3 *\n')
    command(
        "data", "generate", "b.txt", "--engine", stockfish, "--book", "book.pgn", "--positions", 1, "--max-plies", 9
    )
    assert Path("b.txt").read_text().startswith("rnbqkbnr/pp1ppppp/8/2p5/4P3/5N2/PPPP1PPP/RNBQKB1R b KQkq - 1 2 | ")

    command(
        "data",
        "generate",
        "c.vf",
        "--engine",
        stockfish,
        "--chess960",
        "--positions",
        200,
        "--depth",
        2,
        "--random-plies",
        0,
    )
    first = to_board(read_file("c.vf")[0], chess960=True)
    assert first.is_valid() and first.castling_rights.bit_count() == 4 and first.chess960_pos() is None

    Path("bad.epd").write_text("rkr5/8/8/8/8/8/8/RKR5 w CAca -")
    for flags, message in [
        (["--book", "bad.epd"], "line 1: the position is of Chess960"),
        (["--option", "Hash=1\nquit"], "on one line"),
        (["--option", "Hush=1"], "does not support option Hush"),
    ]:
        assert message in command.error("data", "generate", "d.vf", "--engine", stockfish, *flags)
    assert not list(Path().glob("*d.vf*"))


@pytest.mark.skipif(os.name != "posix", reason="sends signals")
def test_stopped_and_continued_it_gives_the_same_file(command, stockfish):
    arguments = ["data", "generate", "--engine", str(stockfish), "--positions", "3000", "--depth", "3"]
    command(*arguments, "whole.binpack", "--processes", 2)
    journal = Path("a.binpack.unfinished")
    for stop in (signal.SIGKILL, signal.SIGTERM):
        size = journal.stat().st_size if journal.exists() else 0
        process = subprocess.Popen(
            [sys.executable, "-m", "nnue", *arguments, "a.binpack", "--processes", "1"],
            env=os.environ | {"PYTHONPATH": str(ROOT)},
        )
        while process.poll() is None and not (journal.exists() and journal.stat().st_size > size + 8000):
            time.sleep(0.01)
        process.send_signal(stop)
        assert process.wait(120) == (130 if stop == signal.SIGTERM else -stop)
    part = read_file("a.binpack")
    assert len(part) > 300 and np.array_equal(part, read_file("whole.binpack")[: len(part)])
    with journal.open("ab") as file:
        file.write(b"half a game" * 9)
    assert "depth was 3" in command.error(*arguments, "a.binpack", "--depth", 4)
    command(*arguments, "a.binpack", "--processes", 3)
    assert Path("a.binpack").read_bytes() == Path("whole.binpack").read_bytes() and not journal.exists()
