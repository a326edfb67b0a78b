from itertools import combinations

import chess
import numpy as np
import pytest
import torch

from nnue.board.fen import board_records
from nnue.errors import UserError
from nnue.features.batch import Expander, as_boards
from nnue.features.inputs import Inputs, bucket_table
from nnue.features.pieces import piece_features
from nnue.features.stockfish import feature_set, stockfish_inputs
from tests.support.games import golden, random_game, to_records


def expand(backend, inputs, records):
    return Expander(inputs, backend.device, backend.use_cuda).batch(as_boards(records))


@pytest.mark.parametrize("name", ["halfkp", "halfka_v2", "halfka_v2_hm", "threats18", "threats19", "pawn_pairs"])
def test_indices_are_the_engines(backend, name):
    rows = golden(f"features-{name.replace('_', '', 1)}")
    boards = [chess.Board(row["fen"]) for row in rows]
    batch = expand(backend, stockfish_inputs((name,)), board_records(boards))
    for row, board, ours, theirs in zip(rows, boards, *batch.indices.tolist(), strict=True):
        for colour, indices in [(board.turn, ours), (not board.turn, theirs)]:
            expected = [int(index) for index in row[chess.COLOR_NAMES[colour]].split() if index != "-"]
            assert sorted(indices[: len(expected)]) == expected
            assert set(indices[len(expected) :]) <= {-1}


def test_thirty_pawns_on_five_files(backend):
    board = chess.Board("k7/3ppppp/3ppppp/3ppppp/3PPPPP/3PPPPP/3PPPPP/K7 w - - 0 1")
    pairs = sum(abs(a % 8 - b % 8) <= 1 for a, b in combinations(chess.SquareSet(board.pawns), 2))
    indices = expand(backend, stockfish_inputs(("pawn_pairs",)), board_records([board])).indices
    assert [len(set(side) - {-1}) for side in indices[:, 0].tolist()] == [pairs] * 2 == [219] * 2


def test_more_than_128_threats(backend):
    """Queens and knights in turn, so that most attacks join two types and count both ways."""
    board = chess.Board("7k/8/1QNQNQ2/1NQNQN2/1QNQNQ2/1NQNQN2/1QNQNQ2/KNQNQN2 b - - 0 1")
    men = board.piece_map()
    counted = [
        (men[a], men[b])
        for a in men
        for b in board.attacks(a)
        if b in men and chess.KING not in (men[a].piece_type, men[b].piece_type)
    ]
    expected = sum(0.5 if a == b else 1 for a, b in counted)
    indices = expand(backend, stockfish_inputs(("threats19",)), board_records([board])).indices
    assert expected > 128 and (indices >= 0).sum(2).flatten().tolist() == [expected] * 2


def test_targets_buckets_and_several_sets(backend):
    """The second set has no feature for most men, and follows the first with no gap."""

    def pawn_file(perspective, king, colour, piece, square):
        return square % 8 if piece == chess.PAWN and colour == perspective else None

    inputs = Inputs(
        (feature_set("halfka_v2_hm"), piece_features("files", 8, pawn_file, pawn_file)),
        bucket_table(lambda men: men // 3),
    )
    turns = [turn for seed in range(5) for turn in random_game(seed)]
    batch = expand(backend, inputs, to_records(turns))
    assert batch.score.tolist() == [score for _, _, score, _ in turns]
    assert batch.result.tolist() == [(result + 1) / 2 for *_, result in turns]
    for (board, *_), bucket, ours in zip(turns, batch.bucket.tolist(), batch.our_indices.tolist(), strict=True):
        men = len(board.piece_map())
        files = [22528 + square % 8 for square in board.pieces(chess.PAWN, board.turn)]
        assert bucket == men // 3
        assert ours[men:] == files + [-1] * (64 - men - len(files))
    assert torch.equal(batch.their_values, (batch.their_indices >= 0).float())


def test_factorizer_ignores_the_king_and_tells_the_kings_apart():
    shared = feature_set("halfka_v2_hm").shared_rows.reshape(32, 11, 64)
    pieces = shared[:, :10]
    assert np.all((pieces == np.arange(640).reshape(10, 64)) | (pieces == -1))
    e1_bucket = shared[31, 10]
    assert (e1_bucket[chess.E1], e1_bucket[chess.E8]) == (640 + chess.E1, 704 + chess.E8)
    assert np.all(shared[:, :2, :8] == -1)  # no pawn stands on the first rank


def test_an_index_out_of_range_is_refused():
    with pytest.raises(UserError, match=r"squares.*0 to 62"):
        piece_features("squares", 63, lambda *man: man[-1], lambda *man: 0)
