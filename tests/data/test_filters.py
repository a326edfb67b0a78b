import math

import numpy as np
import pytest

from nnue.board.record import NO_SCORE
from nnue.data.config import DataConfig, FilterConfig
from nnue.data.filters import FATES, prepare_filters, select, wanted_by_men
from nnue.data.stream import Place, Stream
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
    ((records, _),) = Stream(config, 0).read([300_000], Place())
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
