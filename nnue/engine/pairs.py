"""A match's settings, and two games from one opening, with the colours changed."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from functools import partial
from typing import NamedTuple

import chess
import chess.engine
import chess.pgn

from nnue.engine.game import TIME_FORFEIT, Game, Rules, Search, play
from nnue.engine.player import Player, Seat, Turn, seated
from nnue.errors import require

DEFAULT_RANDOM_PLIES = 4
_DEFAULT_NODES = 5000
_MOST_SECONDS = 100_000
_PATIENCE_SECONDS, _PATIENCE_FOR_DEPTH, _FEWEST_NODES_A_SECOND = 30, 600, 1000
_CLOCK = re.compile(r"(\d{0,6}\.?\d{1,6})\s*(?:\+\s*(\d{0,6}\.?\d{1,6}))?")
_RESULTS = {1: "1-0", 0: "1/2-1/2", -1: "0-1"}

Task = tuple[int, chess.Board]
"""A pair's number, from 1, and its opening."""


@dataclass(frozen=True, kw_only=True)
class MatchRules(Rules):
    """How the games are played."""

    nodes: int | None = None
    """Search each move for this many nodes. The default is 5000, unless there is another limit."""
    move_seconds: float | None = None
    """Search each move for this long."""
    clock: str | None = None
    """Seconds for a side's game, and those added for each move, as in 10+0.1."""
    timeout: float | None = None
    """An engine is hung after this many seconds beyond its limit. By default 30, or more for a long search."""
    random_plies: int | None = None
    """Open with this many random moves, or one more. The default is 4, or 0 with a book."""

    def __post_init__(self) -> None:
        super().__post_init__()
        for flag, seconds in {"--move-seconds": self.move_seconds, "--timeout": self.timeout}.items():
            require(
                seconds is None or 0.001 <= seconds <= _MOST_SECONDS, flag, seconds, f"from 0.001 to {_MOST_SECONDS}"
            )
        if self.clock is not None:
            require(bool(self._clock[0]), "--clock", self.clock, "seconds and their increment, as in 10+0.1")
            require(self.move_seconds is None, "--move-seconds", self.move_seconds, "left out with --clock")

    @property
    def _clock(self) -> tuple[float, float] | tuple[None, None]:
        found = _CLOCK.fullmatch((self.clock or "").strip())
        return (float(found[1]), float(found[2] or 0)) if found else (None, None)

    @property
    def search(self) -> Search:
        (clock, increment), timed = self._clock, bool(self.clock or self.move_seconds)
        nodes = self.nodes or (None if timed or self.depth else _DEFAULT_NODES)
        limit = chess.engine.Limit(time=self.move_seconds, depth=self.depth, nodes=nodes)
        limit.white_clock = limit.black_clock = clock
        limit.white_inc = limit.black_inc = increment
        searching = 0 if timed else nodes / _FEWEST_NODES_A_SECOND if nodes else _PATIENCE_FOR_DEPTH
        return Search(limit, self.timeout or _PATIENCE_SECONDS + searching)

    @property
    def time_control(self) -> str | None:
        return "{:g}+{:g}".format(*self._clock) if self.clock else None

    @property
    def limits(self) -> str:
        """In words."""
        limit = self.search.limit
        parts = {
            "{} nodes": limit.nodes,
            "depth {}": limit.depth,
            "{:g} s a move": limit.time,
            "{} s": self.time_control,
        }
        return ", ".join(form.format(value) for form, value in parts.items() if value)


class Pair(NamedTuple):
    results: list[int]
    """The first player's, who has White in the first game."""
    time_forfeits: list[int]
    """Of each player."""
    pgn: str


def _comment(turn: Turn) -> str:
    """As cutechess writes it: pawns, or plies to mate, for the side that moves; the depth; the time."""
    if turn.score is None:
        return f"{turn.seconds:.3f}s"
    moves, centipawns = turn.score.relative.mate(), turn.score.relative.score(mate_score=0)
    score = f"{centipawns / 100:+.2f}" if moves is None else f"+M{2 * moves - 1}" if moves > 0 else f"-M{-2 * moves}"
    return f"{score}/{turn.depth} {turn.seconds:.3f}s"


def _pgn(game: Game, players: Sequence[Player], round_name: str, rules: MatchRules) -> str:
    white, black = ("".join(each if each.isprintable() else "?" for each in player.name) for player in players)
    written = chess.pgn.Game()
    written.setup(game.start)
    written.headers.update(
        Event=f"nnue match, {rules.limits}",
        Date=f"{date.today():%Y.%m.%d}",
        Round=round_name,
        White=white,
        Black=black,
        Result=_RESULTS[game.result],
        TimeControl=rules.time_control or "-",
        Termination=game.termination,
    )
    node: chess.pgn.GameNode = written
    for turn in game.turns:
        node = node.add_variation(turn.move, comment=_comment(turn))
    return written.accept(chess.pgn.StringExporter()) + "\n\n"


def _pair(players: Sequence[Player], rules: MatchRules, task: Task) -> Pair:
    (number, start), results, forfeits, pgn = task, [], [0, 0], ""
    for swapped, sides in enumerate((players, players[::-1])):
        game = play(sides, start, rules, rules.search)
        results.append(-game.result if swapped else game.result)
        black_to_move = (game.start.ply() + len(game.turns)) % 2
        forfeits[black_to_move ^ swapped] += game.termination == TIME_FORFEIT
        pgn += _pgn(game, sides, f"{number}.{swapped + 1}", rules)
    return Pair(results, forfeits, pgn)


@contextmanager
def pair_player(seats: Sequence[Seat], rules: MatchRules) -> Iterator[Callable[[Task], Pair]]:
    with seated(seats[0]) as first, seated(seats[1]) as second:
        yield partial(_pair, (first, second), rules)
