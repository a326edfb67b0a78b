import numpy as np
import pytest

from nnue.board.record import NO_SCORE
from nnue.data.config import FilterConfig
from nnue.data.filters import FATES, select
from tests.support.games import random_game, read_binpack, to_records


def run(records, key=0, **options):
    kept, counts = select(records.copy(), np.ones(len(records), np.uint32), FilterConfig(**options), 0, key)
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
