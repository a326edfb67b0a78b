from itertools import combinations

import chess
import numpy as np
import pytest
import torch

from nnue.board.fen import board_records
from nnue.errors import UserError
from nnue.features.batch import Expander, as_boards
from nnue.features.counts import by_men, count_table
from nnue.features.inputs import Inputs
from nnue.features.king_buckets import king_buckets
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
        by_men(lambda men: men // 3),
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


def bullets_rows(board, colour, layout, mirror, merged):
    """From one perspective, by way of python-chess's own flips."""
    seen = board if colour == chess.WHITE else board.mirror()
    if mirror and chess.square_file(seen.king(chess.WHITE)) > 3:
        seen = seen.transform(chess.flip_horizontal)
    planes = "PNBRQKpnbrqk"
    first = (704 if merged else 768) * layout[seen.king(chess.WHITE)]
    men = {square: piece.symbol().replace("k", "K" if merged else "k") for square, piece in seen.piece_map().items()}
    return sorted(first + 64 * planes.index(letter) + square for square, letter in men.items())


@pytest.mark.parametrize(("mirror", "merged"), [(False, False), (True, False), (True, True)])
def test_king_buckets_with_material_after_another_set(backend, mirror, merged):
    layout = [square * 5 % 7 for square in range(64)]
    material = count_table(["their_queens", "our_minors"], lambda queens, minors: (queens > 0) + (minors > 2))
    sets = [king_buckets(name, layout, mirror, merged, material) for name in "ab"]
    boards = [board for seed in range(6) for board, *_ in random_game(seed)[::3]]
    indices = expand(backend, Inputs(tuple(sets), by_men(lambda men: 0)), board_records(boards)).indices
    kinds = set()
    for board, *sides in zip(boards, *indices.tolist(), strict=True):
        for colour, found in zip((board.turn, not board.turn), sides, strict=True):
            minors = (board.occupied_co[colour] & (board.knights | board.bishops)).bit_count()
            kinds.add(kind := bool(board.pieces(chess.QUEEN, not colour)) + (minors > 2))
            rows = [kind * sets[0].rows // 3 + row for row in bullets_rows(board, colour, layout, mirror, merged)]
            assert sorted(row for row in found if row >= 0) == rows + [sets[0].rows + row for row in rows]
    assert kinds == {0, 1, 2}


def test_buckets_by_any_counts(backend):
    """The function would be out of range for counts that no game reaches."""
    table = count_table(["men", "pawns", "their_material"], lambda men, pawns, worth: men - pawns - 2 + worth, 256)
    boards = [board for seed in range(6) for board, *_ in random_game(seed) if board.is_valid()]
    boards.append(chess.Board("qqqqkqqq/qq6/rrbbnn2/8/8/8/8/K7 w - - 0 1"))
    found = expand(backend, Inputs((feature_set("halfkp"),), table), board_records(boards)).bucket.tolist()
    for board, bucket in zip(boards, found, strict=True):
        theirs = [piece.piece_type for piece in board.piece_map().values() if piece.color != board.turn]
        assert bucket == (board.occupied & ~board.pawns).bit_count() - 2 + sum(
            map((0, 1, 3, 3, 5, 9, 0).__getitem__, theirs)
        )
