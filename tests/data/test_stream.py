import threading
from itertools import repeat

import numpy as np
import pytest

from nnue.data import sources
from nnue.data.config import DataConfig, FilterConfig, SourceConfig
from nnue.data.filters import FATES
from nnue.data.finding import open_source
from nnue.data.formats.base import RangeFile
from nnue.data.shuffle import shuffled_range
from nnue.data.stream import Stream
from nnue.data.target import WRITERS
from nnue.errors import UserError
from tests.support.games import random_game, to_records, write_binpack

EVERYTHING = FilterConfig(placeholder_zero=False, capture=False, check=False)
GAMES, PLIES = 200, 30


@pytest.fixture
def files(tmp_path, monkeypatch):
    """Two files of many ranges. A score is PLIES * its game + its place in the game."""
    monkeypatch.setattr(sources, "RANGE_BYTES", 900)
    games = [turns for seed in range(2 * GAMES) if len(turns := random_game(seed, PLIES)) == PLIES][:GAMES]
    records = to_records([turn for turns in games for turn in turns])
    records["score"] = np.arange(GAMES * PLIES)
    parts = np.split(records, [150 * PLIES])
    return [str(write_binpack(tmp_path / f"{n}.binpack", part, chunk_bytes=500)) for n, part in enumerate(parts)]


def stream(files, seed=0, **options):
    defaults = {"filters": EVERYTHING, "validation_share": 0.1, "shuffle_positions": 1000}
    return Stream(DataConfig(train=files, **defaults | options), seed)


def scores(reads):
    return np.concatenate([records["score"] for records, _ in reads])


def test_an_epoch_has_every_position_of_the_games_that_are_not_held_out(files):
    once = stream(files)
    held_out, epoch = once.held_out["score"], scores(once.read_epoch(repeat(77), 0))
    assert sorted([*held_out, *epoch]) == list(range(GAMES * PLIES))
    assert 8 < len(set(held_out // PLIES)) < 35
    assert not set(held_out // PLIES) & set(epoch // PLIES)


def test_a_game_with_positions_left_out_is_held_out_whole(tmp_path):
    """All games start alike, and each is many chains."""
    games = [turns for seed in range(0, 5 * GAMES, 5) if len(turns := random_game(seed, PLIES)) == PLIES]
    records = to_records([turn for turns in games for turn in turns])
    records["score"] = np.arange(len(records))
    kept = (np.random.default_rng(0).random(len(records)) < 0.6) | (records["ply"] == 0)
    gaps = stream([str(write_binpack(tmp_path / "gaps.binpack", records[kept]))])
    held_out = set(gaps.held_out["score"] // PLIES)
    assert 8 < len(held_out) < 35
    assert not held_out & set(scores(gaps.read_epoch([9000], 0)) // PLIES)


def test_repeated_files_and_other_seeds_hold_out_the_same_games(files):
    held_out = set(stream(files).held_out["score"])
    twice = stream(files[::-1] + files, seed=5)
    assert set(twice.held_out["score"]) == held_out
    assert not held_out & set(scores(twice.read(repeat(5000, 8))))


def test_games_beyond_the_validation_cap_stay_out_too(files):
    capped = stream(files, validation_positions=40)
    assert len(capped.held_out) == 40
    assert np.array_equal(*(scores(each.read([9000])) for each in (capped, stream(files))))


def test_order_depends_on_the_seed_and_epoch_only(files):
    skipping = FilterConfig(random_skip=0.3)
    expected = scores(stream(files, threads=1, filters=skipping).read([20_000]))
    assert np.array_equal(scores(stream(files, threads=5, filters=skipping).read(repeat(250, 80))), expected)
    assert not np.array_equal(scores(stream(files, seed=1, filters=skipping).read([20_000])), expected)
    first, second = (scores(stream(files).read_epoch([9000], epoch)) for epoch in (0, 1))
    assert (first == second).mean() < 0.01


def test_reading_on_from_any_place_gives_what_followed(files):
    reads = list(stream(files).read(repeat(433, 40)))
    assert reads[-1][1][0] == 3
    for done in range(1, 40, 3):
        assert np.array_equal(
            scores(stream(files).read(repeat(433, 40 - done), reads[done - 1][1])), scores(reads[done:])
        )


def test_a_window_mixes_games_and_files(files):
    games = scores(stream(files, shuffle_positions=10**6).read([400])) // PLIES
    assert len(set(games)) > 140
    assert 0.15 < (games >= 150).mean() < 0.35


@pytest.mark.parametrize("count", [1, 2, 17, 1000, 4097])
def test_shuffled_range_is_a_permutation(count):
    assert sorted(shuffled_range(count, key=count)) == list(range(count))


def test_shuffled_neighbours_are_unrelated():
    order = shuffled_range(1_000_000, key=7)
    for lag in (1, 2, 1024):
        cells = np.histogram2d(order[:-lag], order[lag:], bins=30)[0]
        assert ((cells - cells.mean()) ** 2 / cells.mean()).sum() < 1100  # chi-squared, with 841 degrees of freedom


@pytest.mark.parametrize("seed", range(6))
def test_one_game_is_trained_on_even_if_its_hash_would_hold_it_out(tmp_path, seed):
    path = write_binpack(tmp_path / "one.binpack", to_records(random_game(seed, 3)))
    tiny = stream([str(path)], validation_share=0.5)
    assert len(tiny.held_out) == 0
    assert len(set(scores(tiny.read([200_000])))) == 3


def test_nothing_to_train_on(files, tmp_path):
    with pytest.raises(UserError, match=r"all 6,000 positions read were filtered out \(early ply 100.0%\)"):
        stream(files, filters=FilterConfig(min_ply=500, placeholder_zero=False))
    (tmp_path / "none.binpack").write_bytes(b"BINP\0\0\0\0")
    with pytest.raises(UserError, match="holds no positions"):
        stream([str(tmp_path / "none.binpack")])


def test_a_file_that_shrinks_stops_the_stream_and_its_threads(files):
    reading = stream(files)
    with open(files[0], "r+b") as file:  # noqa: PTH123
        file.truncate(5000)
    with pytest.raises(UserError, match=r"0\.binpack"):
        scores(reading.read([20_000]))
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("nnue-")]


def test_folders_and_globs(tmp_path):
    names = ["a[1].binpack", "deep/b.BINPACK", "deep/c.bin", "deep/._b.binpack", "deep/c.bin.gz", "deep/d.md"]
    for name in names:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        write_binpack(tmp_path / name, to_records(random_game(0)))
    (tmp_path / "other").mkdir()
    (tmp_path / "other/notes.txt").write_text("Made in May")

    def find(*given):
        return [file.path for file in open_source(SourceConfig(files=list(given)), DataConfig())]

    assert find(str(tmp_path)) == [tmp_path / name for name in names[:3]]
    assert find(f"{tmp_path}/a[1].binpack", f"{tmp_path}/*.binpack") == [tmp_path / names[0]] * 2
    (tmp_path / "deep/e.vf").touch()
    for given, message in [
        ([], "names no file"),
        ([""], "no such"),
        (["*.nothing"], "no such"),
        ([f"{tmp_path}/other"], "holds no"),
        ([f"{tmp_path}/deep"], "e.vf: the file is empty"),
    ]:
        with pytest.raises(UserError, match=message):
            find(*given)


def weighted(files, *weights, **options):
    sources = [
        SourceConfig(files=[file], weight=weight, filters=EVERYTHING)
        for file, weight in zip(files, weights, strict=True)
    ]
    return Stream(DataConfig(sources=sources, validation_share=0.1, shuffle_positions=1000, **options), 0)


def test_weights_give_each_batch_its_shares(files):
    """The second file is the smaller, so it is read more often."""
    mixed = weighted(files, None, 3)
    found = scores(mixed.read([40_000]))
    assert (found >= 150 * PLIES).reshape(-1, 400).sum(axis=1) == pytest.approx(300, abs=3)
    assert set(found) | set(mixed.held_out["score"]) >= set(range(150 * PLIES, GAMES * PLIES))
    assert (mixed.held_out["score"] >= 150 * PLIES).any() and not set(found) & set(mixed.held_out["score"])

    epoch = scores(mixed.read_epoch(repeat(77), 1))
    assert len(set(epoch)) == len(epoch) and 0.7 * 50 * PLIES < (epoch >= 150 * PLIES).sum() <= 50 * PLIES


def test_a_weighted_stream_is_the_same_however_it_is_read(files):
    reads = list(weighted(files, 5, 1, threads=1).read(repeat(333, 30)))
    assert np.array_equal(scores(weighted(files, 5, 1, threads=4).read([1, 2, 9987])), scores(reads))
    for done in (1, 17, 29):
        later = weighted(files, 5, 1).read(repeat(333, 30 - done), list(reads[done - 1][1]))
        assert np.array_equal(scores(later), scores(reads[done:]))


def test_a_source_has_its_own_filters_and_unit(files):
    late = FilterConfig(placeholder_zero=False, capture=False, check=False, min_ply=20)
    own = SourceConfig(files=files[1:], filters=late, units_per_pawn=104)
    mixed = stream(files[:1], sources=[own], net_units_per_pawn=208, validation_share=0)
    ((records, _),) = mixed.read_epoch([10**5], 0)
    second = records[records["score"] >= 150 * PLIES]
    assert len(records) - len(second) == 150 * PLIES and second["ply"].min() == 20
    assert second["score"].min() >= 2 * 150 * PLIES and not (second["score"] % 2).any()
    assert mixed.counts[FATES.index("early ply")] == 50 * PLIES - len(second)


@pytest.mark.parametrize("name", ["binpack", "viriformat", "bulletformat"])
def test_starting_reads_little_of_large_files(tmp_path, monkeypatch, sample_records, name):
    """The same file, forty times."""
    (tmp_path / "a").write_bytes(bytes(WRITERS[name].encode(sample_records)) * (2 if name == "bulletformat" else 20))
    sizes, read = [], RangeFile.read
    monkeypatch.setattr(RangeFile, "read", lambda file, offset, size: sizes.append(size) or read(file, offset, size))
    opened = Stream(DataConfig(train=[str(tmp_path / "a")] * 40, validation_positions=2000, threads=2), 0)
    assert len(opened.held_out) == 2000 and sum(sizes) < 0.1 * sum(file.size for file in opened.files)
