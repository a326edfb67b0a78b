import chess
import numpy as np
import pytest
import torch

from nnue.board.fen import board_records
from nnue.errors import UserError
from nnue.features.batch import Expander, as_boards
from nnue.features.halfka_v2_hm import halfka_v2_hm
from nnue.features.inputs import Inputs, bucket_table
from nnue.features.pieces import piece_features
from nnue.features.stockfish import stockfish_inputs
from tests.support.games import golden, random_game, to_records


def expand(backend, inputs, records):
    return Expander(inputs, backend.device, backend.use_cuda)(as_boards(records))


def test_indices_are_the_engines(backend):
    rows = golden("features-halfkav2_hm")
    boards = [chess.Board(row["fen"]) for row in rows]
    batch = expand(backend, stockfish_inputs(), board_records(boards))
    for row, board, ours, theirs in zip(rows, boards, *batch.indices.tolist(), strict=True):
        for colour, indices in [(board.turn, ours), (not board.turn, theirs)]:
            expected = [int(index) for index in row[chess.COLOR_NAMES[colour]].split()]
            assert sorted(indices[: len(expected)]) == expected
            assert set(indices[len(expected) :]) <= {-1}


def test_targets_buckets_and_several_sets(backend):
    """The second set has no feature for most men, and follows the first with no gap."""

    def pawn_file(perspective, king, colour, piece, square):
        return square % 8 if piece == chess.PAWN and colour == perspective else None

    inputs = Inputs(
        (halfka_v2_hm(), piece_features("files", 8, pawn_file, pawn_file)), bucket_table(lambda men: men // 3)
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
    shared = halfka_v2_hm().shared_rows.reshape(32, 11, 64)
    pieces = shared[:, :10]
    assert np.all((pieces == np.arange(640).reshape(10, 64)) | (pieces == -1))
    e1_bucket = shared[31, 10]
    assert (e1_bucket[chess.E1], e1_bucket[chess.E8]) == (640 + chess.E1, 704 + chess.E8)
    assert np.all(shared[:, :2, :8] == -1)  # no pawn stands on the first rank


def test_an_index_out_of_range_is_refused():
    with pytest.raises(UserError, match=r"squares.*0 to 62"):
        piece_features("squares", 63, lambda *man: man[-1], lambda *man: 0)
