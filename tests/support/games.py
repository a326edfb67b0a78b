"""Seeded chess positions from python-chess, and an independent reading of records."""

import csv
import random
import sys
from pathlib import Path

import chess
import numpy as np

from nnue.board.fen import board_record
from nnue.board.record import RECORD, copy_records
from nnue.data.config import DataConfig
from nnue.data.damage import Damage
from nnue.data.formats.binpack.reader import BinpackFile
from nnue.data.formats.binpack.writer import encode_binpack
from nnue.data.formats.detect import open_data

ROOT = Path(__file__).parents[2]
SAMPLE = ROOT / "data" / "sample.binpack"
_STARTS = [
    chess.STARTING_FEN,
    "r3k2r/pppppppp/8/8/8/8/PPPPPPPP/R3K2R w KQkq - 0 1",  # castling
    "4k3/pppppppp/8/P1P1P1P1/1p1p1p1p/8/P1P1P1P1/4K3 b - - 0 9",  # en passant
    "8/2p5/3p4/KP5r/1R3p1k/8/4P1P1/8 w - - 0 30",  # en passant that a pin forbids
    "n1n5/PPPk4/8/8/8/8/4Kppp/5N1N b - - 0 40",  # promotions
]


def golden(name):
    with (ROOT / "tests" / "golden" / f"{name}.tsv").open() as file:
        return list(csv.DictReader(file, delimiter="\t"))


def random_game(seed, plies=60, chess960=False):
    """(board, move, score, result) for each ply. Special moves and extreme scores are common."""
    generator = random.Random(seed)
    board, result, turns = chess.Board(_STARTS[seed % len(_STARTS)]), generator.choice([-1, 0, 1]), []
    if chess960:  # with little between the kings and the rooks
        ranks = [chess.Board.from_chess960_pos(generator.randrange(960)).board_fen().split("/") for _ in range(2)]
        board = chess.Board("/".join(ranks[0][:4] + ranks[1][4:]) + " w KQkq - 0 1", chess960=True)
        for square in chess.SquareSet(board.knights | board.bishops):
            board.remove_piece_at(square)
    while len(turns) < plies and (moves := list(board.legal_moves)):
        special = [m for m in moves if board.is_castling(m) or board.is_en_passant(m) or board.is_zeroing(m)]
        move = generator.choice(special if special and generator.random() < 0.5 else moves)
        score = generator.choice([generator.randint(-300, 300), generator.randint(-32768, 32767)])
        turns.append((board.copy(stack=False), move, score, result))
        board.push(move)
        result = -result
    return turns


def to_records(turns):
    return np.array([board_record(*turn) for turn in turns], dtype=RECORD)


def write_binpack(path, records, chunk_bytes=1 << 20):
    path.write_bytes(encode_binpack(records, chunk_bytes))
    return path


def read_binpack(path, range_bytes=1 << 20, capacity=1 << 17):
    file, records, games = (
        BinpackFile(path, Damage(path, skip=False)),
        np.empty(capacity, RECORD),
        np.empty(capacity, np.uint32),
    )
    starts = range(0, file.size, range_bytes)
    return np.concatenate(
        [records[:n].copy() for at in starts for n in file.blocks(at, at + range_bytes, records, games)]
    )


def open_file(path, **settings):
    config = DataConfig(**settings)
    return open_data(Path(path), config.all_sources[0], config)


def read_file(path, **settings):
    """In any format."""
    return copy_records(*(records for records, _ in open_file(path, **settings).read_all(2)))


def to_board(record, chess960=False):
    """Written from the record's documentation, with none of the package's code."""
    board = chess.Board(None, chess960=chess960)
    for square in range(64):
        black, *bits = (int(record[plane]) >> square & 1 for plane in ("black", "type0", "type1", "type2"))
        kind = bits[0] + 2 * bits[1] + 4 * bits[2]
        if kind:
            board.set_piece_at(square, chess.Piece(chess.ROOK if kind == 7 else kind, not black))
            board.castling_rights |= (kind == 7) << square
        elif black:
            board.ep_square = square
    board.turn = not record["flags"] & 1
    board.halfmove_clock, board.fullmove_number = int(record["clock"]), int(record["ply"]) // 2 + 1
    return board


def engine_script(path, module, *arguments):
    """A program that runs a Python module."""
    path = Path(path).absolute()
    path.write_text(
        f'#!/bin/sh\nPYTHONPATH="{ROOT}" exec "{sys.executable}" -m {module.__name__} {" ".join(map(str, arguments))}\n'
    )
    path.chmod(0o755)
    return path
