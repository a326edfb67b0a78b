import json
import os
import re
import signal
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import chess.pgn
import pytest

from nnue.model.presets import preset
from nnue.netfile.convert import export_net, save_net
from tests.support import scripted_engine
from tests.support.custom import config_of, lively_net
from tests.support.games import ROOT, engine_script, read_file
from tests.support.nets import random_net
from tests.support.runs import curve, tiny

pytestmark = pytest.mark.skipif(os.name != "posix", reason="the engine is started by a shell script")


@pytest.fixture
def scripted(command):
    return "--engine", engine_script("engine", scripted_engine), "--processes", 1


def games_in(path):
    with Path(path).open(encoding="utf-8") as file:
        return list(iter(lambda: chess.pgn.read_game(file), None))


def points(game, name):
    white = {"1-0": 1, "1/2-1/2": 0.5, "0-1": 0}[game.headers["Result"]]
    return white if game.headers["White"] == name else 1 - white


def is_running(process):
    try:
        return "zombie" not in Path(f"/proc/{process}/status").read_text()
    except OSError:
        return False


def test_stockfishs_own_net_beats_a_random_one(command, stockfish, official_net):
    name = 'a "net"; quit\n[x].nnue'
    save_net(random_net(preset("stockfish-15.1")), Path(name))
    flags = "--engine", stockfish, "--games", 8, "--nodes", 400
    out = command("match", official_net, name, *flags, "--processes", 2)
    games, winner = games_in("match.pgn"), f"{official_net} in stockfish"
    assert "8 games, +8 =0 -0" in out and [points(game, winner) for game in games] == [1] * 8
    assert all(not game.errors and game.end().board().is_checkmate() for game in games)
    assert Counter((game.headers["FEN"], game.headers["White"]) for game in games).total() == 8
    assert len({game.headers["FEN"] for game in games}) == 4
    assert {game.headers["White"] for game in games} == {winner, 'a "net"; quit?[x].nnue in stockfish'}
    assert len(read_file("match.pgn")) == sum(len(list(game.mainline())) for game in games)

    command("match", official_net, name, *flags, "--processes", 1, "--pgn", "again.pgn")
    moves = [
        {each.headers["Round"]: list(each.mainline_moves()) for each in games_in(path)}
        for path in ("match.pgn", "again.pgn")
    ]
    assert moves[0] == moves[1]
    assert "Elo +0.0" in command("match", official_net, *flags) and "pairs [0, 0, 4, 0, 0]" in command.out
    assert len(games_in("match.pgn")) == 16

    save_net(random_net(preset("stockfish-small")), Path("small.nnue"))
    assert "needs Stockfish 17.1 or 18" in command.error("match", "small.nnue", *flags)


def test_the_printed_result_is_that_of_the_games(command, scripted):
    other = "--opponent-engine", engine_script("other", scripted_engine), "--opponent-option", "Style=giver"
    out = command("match", "built-in", *scripted, *other, "--games", 12, "--max-plies", 24, "--win-score", 1200)
    scores = [points(game, "built-in in engine") for game in games_in("match.pgn")]
    pairs = Counter(2 * (first + second) for first, second in zip(scores[::2], scores[1::2], strict=True))
    assert 6 < sum(scores) < 12 and f"pairs {[pairs[each] for each in range(5)]}" in out
    assert f"+{scores.count(1)} ={scores.count(0.5)} -{scores.count(0)}" in out


@pytest.mark.parametrize(
    ("style", "cause"),
    [("crash", "exit code: 7"), ("hang", "no move within 2 s"), ("illegal", "a1h7"), ("null", "it gave no move")],
)
def test_a_failing_engine_is_reported_and_not_scored(command, scripted, style, cause):
    other = "--opponent-engine", engine_script("other", scripted_engine), "--opponent-option", f"Style={style}"
    error = command.error(
        "match", "built-in", *scripted, *other, "--max-plies", 24, "--timeout", 2, "--option", "Log=log"
    )
    assert error.startswith("error: built-in in other: failed") and cause in error
    assert re.search(r" 4 games, .*UNFINISHED", command.out) and len(games_in("match.pgn")) == 4
    assert not any(map(is_running, {line.split()[0] for line in Path("log").read_text().splitlines()}))


def test_clocks(command, scripted):
    other = "--opponent-engine", engine_script("other", scripted_engine), "--opponent-option", "Style=slow"
    out = command("match", "built-in", *scripted, *other, "--games", 2, "--clock", "0.6+0.05", "--option", "Log=log")
    assert "+2 =0 -0" in out and "built-in in other overstepped its clock in 2 of them" in out
    assert {game.headers["Termination"] for game in games_in("match.pgn")} == {"time forfeit"}
    assert Path("log").read_text().count("go wtime 600 btime 600 winc 50 binc 50") == 2
    command(
        "match", "built-in", *scripted, "--games", 2, "--max-plies", 7, "--move-seconds", 0.02, "--option", "Log=log"
    )
    assert Path("log").read_text().endswith("go movetime 20\n")


def test_books(command, scripted):
    fens = ["4k3/8/8/8/8/8/PPP5/RN1QK3 w - - 0 1", "3bk3/4p3/8/8/8/8/4P3/3BK3 b - - 0 1"]
    Path("book.epd").write_text("\n".join(fens * 2))
    flags = "match", "built-in", *scripted, "--book", "book.epd", "--max-plies", 9
    assert "6 games need 3 different openings, and there are 2" in command.error(*flags, "--games", 6)
    command(*flags, "--games", 4)
    assert sorted(game.headers["FEN"] for game in games_in("match.pgn")) == sorted(fens * 2)
    command(*flags, "--games", 20, "--random-plies", 2, "--pgn", "more.pgn")
    assert len({game.headers["FEN"] for game in games_in("more.pgn")}) == 10


def test_mistakes(command, scripted):
    export_net(lively_net(config_of("plain")), Path("net.bin"), Path("lively"))
    before = Path("net.bin").read_bytes()
    for arguments, message in [
        (["net.bin", "--option", "Style=deaf"], "plays the same with a net of zeros"),
        (["net.bin", "--net-option", "Network"], "has no option 'Network'"),
        (["net.bin", "--option", "evalfile=other.bin"], "EvalFile is set by the match"),
        (["net.bin", "--pgn", "net.bin"], "is not PGN"),
        (["missing.bin"], "No such file"),
        (["."], "holds no net"),
        (["net.bin", "."], "the opponent is one net"),
        (["built-in", "--games", 3], "an even number"),
        (["built-in", "--clock", "40/60"], "as in 10+0.1"),
        (["built-in", "--opponent-option", "Style=x\nquit"], "on one line"),
        (["built-in", "--opponent-engine", "nothing"], "give --opponent-engine"),
    ]:
        assert message in command.error("match", *arguments, *scripted)
    assert Path("net.bin").read_bytes() == before and not Path("match.pgn").exists()


def test_a_runs_nets_make_a_curve(command, scripted):
    command(*tiny("run", "--run.checkpoint_positions", 8000))
    flags = *scripted, "--games", 6, "--max-plies", 24, "--win-score", 1200, "--opponent-option", "Style=giver"
    played = re.findall(r"^(\S+) in engine: Elo (\S+)", command("match", "run", *flags), re.MULTILINE)
    assert [name for name, _ in played] == [
        f"run/{name}.bin" for name in ("checkpoints/positions-8000", "checkpoints/positions-16000", "final")
    ]
    (series,) = Path("run/matches").iterdir()
    assert curve(series, "match/elo") == pytest.approx(
        dict(zip([16, 32, 40], [float(elo) for _, elo in played], strict=True)), abs=0.06
    )
    assert len(games_in(series / "final.pgn")) == 6

    scores = curve(series, "match/score")
    command("match", "run/checkpoints/positions-8000.ckpt", *flags, "--games", 2)
    assert curve(series, "match/score") == scores and list(scores) == [16, 32, 40]
    assert [sum(each["pairs"]) for each in json.loads((series / "results.json").read_text())] == [3, 3, 3, 1]
    Path("run/checkpoints/positions-8000.ckpt").unlink()
    assert "not in TensorBoard" in command("match", "run/checkpoints/positions-8000.bin", *flags, "--games", 2)
    command("match", "run/final.bin", "run/checkpoints/positions-8000.bin", *flags, "--games", 2)
    assert len(list(Path("run/matches").iterdir())) == 2


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_no_engine_outlives_a_stopped_match(scripted, stop):
    flags = "--option", "Style=hang", "--option", "Log=log", "--max-plies", 24
    command = [sys.executable, "-m", "nnue", "match", "built-in", *map(str, scripted + flags)]
    process = subprocess.Popen(command, env=os.environ | {"PYTHONPATH": str(ROOT)}, stdout=subprocess.PIPE, text=True)
    searches = Counter()
    while process.poll() is None and max(searches.values(), default=0) <= 45:
        time.sleep(0.05)
        searches = Counter(re.findall(r"(\d+) go", Path("log").read_text() if Path("log").exists() else ""))
    process.send_signal(stop)
    out = process.communicate(timeout=60)[0]
    assert stop == signal.SIGKILL or (process.returncode == 130 and "UNFINISHED" in out)
    deadline = time.monotonic() + 20
    while any(map(is_running, searches)):
        assert time.monotonic() < deadline
    assert len(games_in("match.pgn")) == 4
