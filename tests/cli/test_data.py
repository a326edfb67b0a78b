"""`nnue data stats`, `convert` and `relabel`, and training from what they read."""

import json
from pathlib import Path

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from nnue.board.record import NO_PLY, NO_SCORE
from nnue.data import reorder
from nnue.model.presets import preset
from nnue.netfile.convert import export_net, save_net
from tests.support.custom import config_of, lively_net
from tests.support.formats import WRITERS, encode, games
from tests.support.games import SAMPLE, open_file, read_file, to_board, to_records, write_binpack
from tests.support.nets import random_net

GAMES, GAMES_960 = games(20), games(20, chess960=True)
RECORDS = to_records([turn for game in GAMES for turn in game])


def write(name, played=GAMES, path="source"):
    Path(path).write_bytes(encode(name, played))
    return path


def stats(command, *arguments):
    return json.loads(command("data", "stats", *arguments, "--json"))


@pytest.mark.parametrize(("target", "name"), [("a.vf", "viriformat"), ("a.bf", "bulletformat"), ("a.txt", "text-pipe")])
@pytest.mark.parametrize("played", [GAMES, GAMES_960], ids=["chess", "chess960"])
def test_what_is_written_is_what_python_chess_would_write(command, target, name, played):
    command("data", "convert", write("pgn-engine", played), target)
    turns = [turn for game in played for turn in game]
    if name == "text-pipe":
        assert [line.split(" | ")[0] for line in Path(target).read_text().splitlines()] == [
            board.fen() for board, *_ in turns
        ]
    if name == "bulletformat":
        assert Path(target).read_bytes() == encode(name, played)
    if name == "viriformat":
        assert Path(target).stat().st_size == len(encode(name, played))
    assert np.array_equal(read_file(target), read_file(write(name, played, "theirs")))


@pytest.mark.parametrize("extension", ["binpack", "vf.zst", "bf", "txt.gz"])
@pytest.mark.parametrize("name", sorted(WRITERS.keys() - {"lichess-jsonl"}))
def test_conversion_keeps_all_that_both_formats_hold(command, name, extension):
    command("data", "convert", write(name), f"a.{extension}")
    before, after = read_file("source"), read_file(f"a.{extension}")
    if extension == "bf":
        expected = read_file(write("bulletformat", path="theirs"))
    else:
        expected = before.copy()
        expected["flags"] &= 255 ^ NO_PLY
        expected["move"] *= extension != "txt.gz"
    if extension == "vf.zst" and not before["move"].any():  # it is given moves
        expected["move"] = after["move"]
    assert after.tolist() == expected.tolist()


def test_binpack_keeps_chess960s_positions_without_their_castling(command):
    command("data", "convert", write("viriformat", GAMES_960), "a.binpack")
    before, after = read_file("source"), read_file("a.binpack")
    assert [to_board(record).board_fen() for record in after] == [to_board(record).board_fen() for record in before]
    assert all(to_board(record).is_valid() for record in after) and np.array_equal(after["score"], before["score"])
    assert set(before["move"][before["move"] != after["move"]] >> 14) == {2}


def test_published_files_go_there_and_back(command, shared_data):
    for name, middle in [("leela-small.binpack", "a.vf"), ("made-edge.binpack", "b.vf")]:
        command("data", "convert", shared_data / name, middle)
        command("data", "convert", middle, "back", "--format", open_file(shared_data / name).format)
        assert np.array_equal(read_file("back"), read_file(shared_data / name))
        Path("back").unlink()
    command("data", "convert", shared_data / "made-dfrc.vf", "d.vf")
    assert np.array_equal(read_file("d.vf"), read_file(shared_data / "made-dfrc.vf"))
    assert "filler" in command.error("data", "convert", "a.vf", "a.bf")
    command("data", "convert", "a.vf", "a.bf", "--filter")
    assert stats(command, "a.bf")["positions"] == 324_089


@pytest.mark.parametrize("filler", [0, NO_SCORE])
def test_filler_scores_never_become_labels(command, filler):
    played = [
        [(b, move, filler if b.is_capture(move) else score | 1, result) for b, move, score, result in game]
        for game in GAMES
    ]
    write_binpack(Path("a.binpack"), to_records([turn for game in played for turn in game]))
    for target in ("a.bf", "a.txt"):
        assert f"filler score {filler}" in command.error("data", "convert", "a.binpack", target)
        assert "--filter" in command.err and "--keep-all" in command.err and len(list(Path().iterdir())) == 1
    assert "filler" in stats(command, "a.binpack")["warnings"][0]
    assert "Dropped: " in command("data", "convert", "a.binpack", "a.bf", "--data.filters.tactical", "true")
    assert len(read_file("a.bf")) > 0 and filler not in read_file("a.bf")["score"]
    command("data", "convert", "--keep-all", "a.binpack", "a.txt")
    assert np.array_equal(read_file("a.txt")["score"], read_file("a.binpack")["score"])


def test_a_missing_label_is_not_made_up(command):
    assert "no result, which binpack can't hold" in command.error(
        "data", "convert", write("lichess-jsonl"), "a.binpack"
    )
    command("data", "convert", "source", "a.txt")
    assert stats(command, "a.txt")["no_result"] == len(RECORDS)
    command("data", "convert", "source", "a.binpack", "--keep-all")
    assert stats(command, "a.binpack")["draws"] == len(RECORDS)
    Path("b.epd").write_text("4k3/8/8/8/8/8/8/R3K3 w - - [1.0]\nR3k3/8/4K3/8/8/8/8/8 b - - [1.0]\n")
    assert "no score" in command.error("data", "convert", "b.epd", "b.bf")
    assert "no legal move" in command.error("data", "convert", "b.epd", "b.vf")
    assert "no position is left" in command.error("data", "convert", "b.epd", "b.bf", "--filter")
    assert "exists" in command.error("data", "convert", "source", "a.txt")
    assert "must end in" in command.error("data", "convert", "source", "a.bin")


def test_units(command):
    assert "train with --data.units_per_pawn 100" in command("data", "convert", write("viriformat"), "a.binpack")
    command("data", "convert", "source", "b.binpack", "--rescale")
    assert np.array_equal(read_file("b.binpack")["score"], np.rint(RECORDS["score"] * 2.08))
    command("data", "convert", "source", "b.binpack", "both.vf")
    assert np.array_equal(read_file("both.vf")["score"], np.tile(RECORDS["score"], 2))


def test_first_split_and_interleave(command):
    write("viriformat")
    command("data", "convert", "source", "part.vf.gz", "--first", "1e3", "--split", 400)
    parts = [read_file(path) for path in sorted(Path().glob("part-000?.vf.gz"))]
    assert list(map(len, parts)) == [400, 400, 200] and np.array_equal(np.concatenate(parts), RECORDS[:1000])
    Path("part-0000.vf.gz").unlink()
    assert "part-0001.vf.gz: the file exists" in command.error(
        "data", "convert", "source", "part.vf.gz", "--split", 400
    )
    assert not Path("part-0000.vf.gz").exists()

    marked = [[(board, move, 9000 + board.ply(), result) for board, move, _, result in game] for game in GAMES[:5]]
    for target in ("mixed.bf", "mixed.vf"):
        command("data", "convert", "source", write("pgn-engine", marked, "other"), target, "--interleave")
        scores = read_file(target)["score"]
        assert np.array_equal(scores[scores < 9000], RECORDS["score"]) and np.array_equal(
            scores[scores >= 9000], read_file("other")["score"]
        )
        assert [(part >= 9000).mean() for part in np.array_split(scores, 3)] == pytest.approx(
            [0.2] * 3, abs=0.1 if "vf" in target else 0.02
        )
    assert Path("mixed.vf").stat().st_size == len(encode("viriformat", GAMES + marked))


@pytest.mark.parametrize("gigabytes", [1, 1e-4, 2e-5])
def test_shuffling_in_memory_and_on_disk(command, sample_records, monkeypatch, gigabytes):
    monkeypatch.setattr(reorder, "BLOCK", 5000)
    records = sample_records[:28_000].copy()
    records["score"] = np.arange(len(records))
    write_binpack(Path("a.binpack"), records)
    for target, seed in [("b.binpack", 1), ("c.binpack", 1), ("d.binpack", 2)]:
        command("data", "convert", "a.binpack", target, "--shuffle", "--memory", gigabytes, "--seed", seed)
    found = read_file("b.binpack")
    assert np.array_equal(found[np.argsort(found["score"])], records) and len(list(Path().iterdir())) == 4
    assert Path("b.binpack").read_bytes() == Path("c.binpack").read_bytes() != Path("d.binpack").read_bytes()
    for first, second in [(np.arange(len(found)), found["score"]), (found["score"][1:], found["score"][:-1])]:
        cells = np.histogram2d(first, second, bins=10)[0]
        assert ((cells - cells.mean()) ** 2 / cells.mean()).sum() < 135  # chi-squared, with 81 degrees of freedom


def test_stats_find_the_scale_and_opposed_labels(command, sample_records):
    records, generator = sample_records[:200_000].copy(), np.random.default_rng(0)
    records["score"] = generator.integers(-900, 900, len(records))
    wins = generator.random(len(records)) < 1 / (1 + np.exp(-records["score"] / 250))
    records["flags"] = records["flags"] & 1 | 4 * wins
    found = stats(
        command, write_binpack(Path("a.binpack"), records), "--plots", "plots", "--config", "examples/alexandria"
    )
    men = np.array([len(to_board(record).piece_map()) for record in records[::50]])
    assert found["best_scale"] == pytest.approx(250, rel=0.02) and found["warnings"] == []
    assert (found["wins"], found["draws"], found["score_sum"]) == (wins.sum(), 0, records["score"].sum(dtype=int))
    assert found["score_percentiles"]["75"] == pytest.approx(450, abs=9)
    expected = np.bincount(np.minimum((63 - men) * (32 - men) // 225, 7)) / len(men)
    assert np.array(found["buckets"]) / len(records) == pytest.approx(expected, abs=0.01)
    assert sorted(path.stem for path in Path("plots").glob("*.png")) == [
        "buckets",
        "men",
        "results",
        "score-and-result",
        "scores",
    ]
    for factor, words in [(-1, "loses more often"), (np.where(records["flags"] & 1, -1, 1), "with Black to move")]:
        changed = records.copy()
        changed["score"] *= np.int16(factor)
        assert "Warning: scores and results look opposed" in command(
            "data", "stats", write_binpack(Path("b.binpack"), changed)
        )
        assert words in command.out


@pytest.mark.parametrize("name", ["stockfish-small", "integers", "large"])
def test_relabelled_scores_are_the_nets(command, device, name):
    net = random_net(preset(name)) if "stockfish" in name else lively_net(config_of(name))
    export_net(net, Path("net.bin"), Path("test")) if net.description.layout else save_net(net, Path("net.bin"))
    Path("a.epd").write_text("".join(f"{board.fen()} [0.5]\n" for game in GAMES for board, *_ in game))
    for source, target in [(write("viriformat"), "a.binpack"), ("a.epd", "a.bf")]:
        command("data", "relabel", source, target, "--net", "net.bin", "--device", device)
        assert np.abs(read_file(target)["score"] - net.evaluate(RECORDS).value).max() <= net.description.has_floats
    kept = read_file("a.binpack")
    kept["score"] = RECORDS["score"]
    assert np.array_equal(kept, RECORDS)


@pytest.mark.parametrize("missing", ["score", "result"])
def test_a_position_trains_on_what_it_has(command, device, missing):
    """Even with all of the weight on what it lacks."""
    command("data", "convert", SAMPLE, "all.txt", "--filter", "--first", 150_000)
    rows = (line.split(" | ") for line in Path("all.txt").read_text().splitlines())
    Path("a.csv").write_text(
        "fen,score,result\n"
        + "".join(f"{f},{s * (missing != 'score')},{r * (missing != 'result')}\n" for f, s, r in rows)
    )
    flags = (
        "--data.train",
        "a.csv",
        "--run.dir",
        "run",
        "--run.batch_size",
        1024,
        "--run.positions",
        200_000,
        "--run.device",
        device,
    )
    assert "1 csv file with a pawn as 100" in command(
        "train", "--config", "simple-256", *flags, "--loss.wdl", int(missing == "result")
    )
    summary = json.loads(Path("run/summary.json").read_text())
    assert summary["validation_loss"] < 0.6 * summary["validation_loss_start"]


def test_a_run_counts_what_it_drops_and_skips(command):
    text = encode("text-pipe", GAMES)
    Path("a.txt").write_bytes(text + b"oops\n" + text + b"again\n")
    sources = "--data.train", "a.txt", "--data.sources.1.files", write("viriformat"), "--data.sources.1.weight", 3
    arguments = (
        "train",
        "--config",
        "simple-256",
        *sources,
        "--run.dir",
        "run",
        "--run.batch_size",
        256,
        "--run.positions",
        9000,
    )
    assert f"a.txt: line {len(RECORDS) + 1}: " in command.error(*arguments) and "--data.on_error skip" in command.err
    assert "75.0% of the positions" in command(*arguments, "--data.on_error", "skip")
    assert "Skipped: 2 damaged places, 9 damaged bytes" in command.out and "positions read: " in command.out
    assert (
        stats(command, "a.txt", "--data.on_error", "skip")["skipped"]
        == json.loads(Path("run/summary.json").read_text())["skipped"]
    )
    events = EventAccumulator("run").Reload()
    assert events.Scalars("data/damaged places")[-1].value == 2 and 0 < events.Scalars("data/capture")[-1].value < 0.5
