import math

import chess
import numpy as np
import pytest

from nnue.board.record import NO_PLY, NO_SCORE
from nnue.data.config import DataConfig, FilterConfig
from nnue.data.filters import FATES, prepare_filters, select, wanted_by_men
from nnue.data.stream import Stream
from tests.support.games import SAMPLE, random_game, read_binpack, to_board, to_records


def run(records, key=0, **options):
    kept, counts = select(
        records.copy(), np.ones(len(records), np.uint32), prepare_filters(FilterConfig(**options), 0), key
    )
    return kept, dict(zip(FATES, counts.tolist(), strict=True))


@pytest.mark.parametrize(("capture", "check", "min_ply"), [(True, True, 0), (False, True, 20), (True, False, 0)])
def test_against_python_chess(capture, check, min_ply):
    turns = [(b, move, score % 1000 + 1, result) for seed in range(30) for b, move, score, result in random_game(seed)]
    expected = [
        (board, move, *rest)
        for board, move, *rest in turns
        if not (capture and board.is_capture(move) and not board.is_en_passant(move))
        and not (check and board.is_check())
        and board.ply() >= min_ply
    ]
    assert len(expected) < len(turns)
    assert np.array_equal(
        run(to_records(turns), capture=capture, check=check, min_ply=min_ply)[0], to_records(expected)
    )


@pytest.mark.parametrize(("result", "kept"), [(1, [300, -50, 0, 101]), (0, [300, 0, 0, -50, 0, 101, 0])])
def test_missing_scores_and_placeholder_zeros(result, kept):
    scores = [300, 0, NO_SCORE, 0, -50, 0, 101, 0]
    records = to_records([(*turn[:2], score, result) for turn, score in zip(random_game(0), scores, strict=False)])
    assert run(records, capture=False, check=False)[0]["score"].tolist() == kept


def test_a_record_without_a_move_is_no_capture():
    records = to_records([(board, None, 5, 0) for board, *_ in random_game(1) if not board.is_check()])
    assert run(records)[1]["kept"] == len(records)


def test_random_skip_takes_its_share_by_the_key(sample_records):
    everything = len(run(sample_records)[0])
    first, again, other = (run(sample_records, key, random_skip=0.75)[0] for key in (1, 1, 2))
    assert len(first) == pytest.approx(everything / 4, rel=0.02)
    assert np.array_equal(first, again) and not np.array_equal(first[:100], other[:100])


def test_defaults_keep_what_nnue_pytorchs_keep(shared_data):
    counts = run(read_binpack(shared_data / "leela-small.binpack", capacity=1 << 19))[1]
    assert (counts["no score"], counts["kept"]) == (10_200, 324_089)


def test_simple_eval(sample_records):
    def material(board):
        values = [0, 208, 781, 825, 1276, 2538, 0]
        return abs(sum(values[piece.piece_type] * (1 if piece.color else -1) for piece in board.piece_map().values()))

    records = run(sample_records[::400])[0]
    expected = records[[material(to_board(record)) >= 573 for record in records]]
    assert 100 < len(expected) < len(records) and np.array_equal(run(records, min_simple_eval=573)[0], expected)


def test_soft_ply(sample_records):
    records = run(sample_records)[0]
    kept = run(records, soft_plies=[12, 20, 30.5], soft_ply_keep=[0.1, 0.5, 0.9], random_skip=0.5)[0]
    shares = np.bincount(kept["ply"])[:200] / np.bincount(records["ply"])[:200].clip(min=1)
    assert shares[[10, 16, 20, 31, 60]] == pytest.approx([0.05, 0.15, 0.25, 0.45, 0.45], abs=0.025)


@pytest.mark.parametrize(("score", "ply"), [(150, 30), (-400, 100), (0, 300)])
def test_win_rate(sample_records, score, ply):
    m, x = min(ply, 240) / 64, 100 * score / 208
    a = -3.68389304 * m**3 + 30.07065921 * m**2 - 60.52878723 * m + 149.53378557
    b = 1.5 * (-2.0181857 * m**3 + 15.85685038 * m**2 - 29.83452023 * m + 47.59078827)
    win, loss = 1 / (1 + math.exp((a - x) / b)), 1 / (1 + math.exp((a + x) / b))
    records = run(sample_records)[0]
    records["score"], records["ply"] = score, ply
    kept = run(records, win_rate=True)[0]
    shares = np.bincount(kept["flags"] >> 1) / np.bincount(records["flags"] >> 1)
    assert shares == pytest.approx([loss, 1 - win - loss, win], abs=0.005)


def test_piece_counts_take_the_splines_shape():
    weights = [0, 0.4, 1, 1, 0.75]
    assert wanted_by_men(weights)[[4, 12, 20, 28]] == pytest.approx([0.188, 0.725, 1.053, 0.891], abs=1e-3)
    config = DataConfig(train=[str(SAMPLE)], filters=FilterConfig(piece_count_weights=weights))
    ((records, _),) = Stream(config, 0).read([300_000])
    counts = np.bincount(np.bitwise_count(records["type0"] | records["type1"] | records["type2"]))
    assert (counts / counts[16])[4:31] == pytest.approx(wanted_by_men(weights)[4:31], abs=0.08)


def test_nnue_pytorchs_defaults_keep_what_they_keep_there(shared_data):
    soft = {"soft_plies": [0, 6, 10, 18, 20], "soft_ply_keep": [0.1, 0.15, 0.25, 0.75, 1]}

    def share(**options):
        config = DataConfig(
            train=[str(shared_data / "leela-small.binpack")],
            filters=FilterConfig(win_rate=True, **options),
            validation_share=0,
        )
        stream = Stream(config, 0)
        return np.mean([len(next(stream.read_epoch([10**6], epoch))[0]) for epoch in range(5)]) / 434_921

    shares = [share(), share(**soft), share(**soft, piece_count_weights=[0, 0.4, 1, 1, 0.75])]
    assert shares == pytest.approx([0.452, 0.418, 0.075], abs=0.001)


TURNS = [(b, move, score % 4001 - 2000, r) for seed in range(30) for b, move, score, r in random_game(seed)]
VALUES = [0, 100, 300, 300, 500, 900, 0]


def test_viriformats_filters():
    def passes(board, move, score, result):
        tactical = board.is_capture(move) or move.promotion
        wrong = abs(score) > 900 if result == 0 else result * score < -900
        early = board.ply() < 16 or len(board.piece_map()) < 8
        return not (early or abs(score) >= 1800 or tactical or board.is_check() or board.is_castling(move) or wrong)

    options = {"min_ply": 16, "max_score": 1800, "min_men": 8, "tactical": True, "castling": True}
    kept, counts = run(to_records(TURNS), placeholder_zero=False, max_score_error=900, **options)
    assert np.array_equal(kept, to_records([turn for turn in TURNS if passes(*turn)]))
    assert all(counts[name] for name in ("piece count", "tactical", "large score", "score against result"))


def exchange(board, origin, target):
    """What the man on `origin` wins by taking, if both sides then take with their least man for as long as it pays."""
    won, colour = VALUES[board.piece_type_at(target)], board.color_at(origin)
    board = board.copy()
    board.set_piece_at(target, board.remove_piece_at(origin))
    takers = sorted(board.attackers(not colour, target), key=board.piece_type_at)
    if board.piece_type_at(target) == chess.KING:
        return -(10**6) if takers else won
    return won - max(0, exchange(board, takers[0], target)) if takers else won


@pytest.mark.parametrize("least", [0, 1, 300, -250])
def test_static_exchange(sample_records, least):
    records = sample_records[::293].copy()
    moves = [(to_board(record), int(record["move"]) >> 8 & 63, int(record["move"]) >> 2 & 63) for record in records]
    takes = [board.color_at(target) == (not board.turn) for board, _, target in moves]
    kept = [not taking or exchange(*move) < least for taking, move in zip(takes, moves, strict=True)]
    assert 3 < sum(kept) - takes.count(False) < sum(takes)
    assert np.array_equal(run(records, min_exchange=least, check=False, placeholder_zero=False)[0], records[kept])


def test_viriformats_chances(sample_records):
    records = run(sample_records[:1].repeat(200_000), capture=False)[0]
    records["score"], records["flags"] = 150, records["flags"] & 1 | 4  # a win
    m = min(sum(VALUES[man.piece_type] for man in to_board(records[0]).piece_map().values()) / 100, 78) / 58
    a = 6.87155862 * m**3 - 39.65226391 * m**2 + 90.68460352 * m + 170.66996364
    b = 1.5 * (-7.19890710 * m**3 + 56.13947185 * m**2 - 139.91091183 * m + 182.81007427)
    kept = run(records, capture=False, win_rate_by_material=True, skip_by_men=[0] * 20 + [0.25] * 13)[0]
    assert len(kept) / len(records) == pytest.approx(0.75 / (1 + math.exp((a - 150) / b)), abs=0.005)


def test_filters_pass_over_what_a_format_lacks():
    records = to_records(
        [(board, None, 300 * (n % 2), 1) for n, (board, *_) in enumerate(TURNS) if not board.is_check()]
    )
    records["flags"] |= NO_PLY
    assert run(records, min_ply=999, soft_plies=[999], soft_ply_keep=[0.1])[1]["kept"] == len(records)
