import chess
import numpy as np
import pytest

from nnue.board.fen import read_fens
from nnue.errors import UserError
from tests.support.games import random_game, to_board

FENS = [board.fen() for seed in range(5) for board, *_ in random_game(seed, 20)]
PLANES = ["black", "type0", "type1", "type2", "flags"]


def read(tmp_path, text, encoding="utf-8"):
    (tmp_path / "a.fen").write_bytes(text.encode(encoding))
    return read_fens(tmp_path / "a.fen")


def test_records_hold_all_of_a_fen(tmp_path):
    fens, records = read(tmp_path, "\n".join(FENS))
    assert fens == [to_board(record).fen() for record in records] == FENS


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + "\r\n".join(FENS) + "\r\n\r\n",
        "FEN\n# mine\n\n" + "\n".join(f' "{fen}"\t' for fen in FENS),
        "\n".join("\t".join(fen.split()[:4]) for fen in FENS),
    ],
)
def test_as_people_save_it(tmp_path, text):
    assert np.array_equal(read(tmp_path, text)[1][PLANES], read(tmp_path, "\n".join(FENS))[1][PLANES])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("rnbqkbnr/pppppppp w - -", "is not a FEN"),
        (chess.STARTING_BOARD_FEN, "side to move"),
        ("8/8/8/8/8/8/8/4K3 w - - 0 1", "one king a side"),
        ("4k3/4R3/8/8/8/8/8/4K3 w - - 0 1", "not to move is in check"),
        ("rnbqkbnr/pppppppp/p7/8/8/8/PPPPPPPP/RNBQKBNR w - - 0 1", "more than 32 men"),
    ],
)
def test_a_bad_line_is_named(tmp_path, line, message):
    with pytest.raises(UserError, match=f"line 3: .*{message}"):
        read(tmp_path, f"{FENS[0]}\n\n{line}\n")


def test_empty_and_foreign_files(tmp_path):
    with pytest.raises(UserError, match="no positions"):
        read(tmp_path, "\n")
    with pytest.raises(UserError, match="save the file as UTF-8"):
        read(tmp_path, FENS[0], "utf-16")
