"""One game between two players, or of one against itself."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import chess
import chess.engine

from nnue.engine.player import Player, Turn, parse_options
from nnue.errors import require

_MATE_CENTIPAWNS = 10**6
_GRACE_SECONDS = 0.1  # a clock may run this far below zero: the pipes and Python take some of each move's time
_LIMITS = {
    "depth": (1, 1000),
    "nodes": (1, 10**12),
    "random_plies": (0, 200),
    "max_plies": (1, 16_000),
    **dict.fromkeys(("win_score", "win_plies", "draw_plies"), (1, 10**5)),
    **dict.fromkeys(("draw_score", "draw_from"), (0, 10**5)),
}


@dataclass(frozen=True, kw_only=True)
class Rules:
    """What generating data and playing a match have in common."""

    depth: int | None = None
    """Search each move to this depth."""
    nodes: int | None = None
    """Search each move for this many nodes."""
    random_plies: int | None = None
    """Open with this many random moves, or one more."""
    chess960: bool = False
    """Play Chess960: without a book, with another first rank for each side."""
    max_plies: int = 400
    """A game this long is a draw."""
    win_score: int | None = None
    """A game is won once its score stays this many centipawns or more in one side's favour."""
    win_plies: int = 4
    """For so many plies."""
    draw_score: int | None = None
    """A game is drawn once its score stays within this many centipawns of 0."""
    draw_plies: int = 12
    """For so many plies."""
    draw_from: int = 60
    """And not before this ply."""
    seed: int = 0
    """Seeds the openings."""
    options: tuple[str, ...] = ()
    """Each is NAME=VALUE."""

    def __post_init__(self) -> None:
        for name, (low, high) in _LIMITS.items():
            value, flag = getattr(self, name), f"--{name.replace('_', '-')}"
            require(value is None or low <= value <= high, flag, value, f"from {low} to {high}")
        parse_options("--option", self.options)


class Search(NamedTuple):
    """For each move."""

    limit: chess.engine.Limit
    """With the clocks as a game starts, if it has them."""
    patience: float
    """An engine that takes this many seconds more than its limit allows is hung."""


class Game(NamedTuple):
    start: chess.Board
    turns: list[Turn]
    result: int
    """White's: 1, 0 or -1."""
    termination: str
    """In PGN's words."""


NORMAL, ADJUDICATION, TIME_FORFEIT = "normal", "adjudication", "time forfeit"


def _adjudicated(turns: list[Turn], ply: int, rules: Rules) -> int | None:
    def stays(plies: int, low: float, high: float) -> bool:
        scores = (
            each.score.white().score(mate_score=_MATE_CENTIPAWNS) if each.score else None for each in turns[-plies:]
        )
        return len(turns) >= plies and all(score is not None and low <= score <= high for score in scores)

    win, draw = rules.win_score, rules.draw_score
    if turns and ply >= rules.max_plies:
        return 0
    if win is not None and stays(rules.win_plies, win, math.inf):
        return 1
    if win is not None and stays(rules.win_plies, -math.inf, -win):
        return -1
    return 0 if draw is not None and ply >= rules.draw_from and stays(rules.draw_plies, -draw, draw) else None


def _ending(board: chess.Board, turns: list[Turn], rules: Rules) -> tuple[int, str] | None:
    if not any(board.generate_legal_moves()):
        return (-1 if board.turn else 1) if board.is_check() else 0, NORMAL
    if turns and (board.is_insufficient_material() or board.halfmove_clock >= 100 or board.is_repetition()):
        return 0, NORMAL
    result = _adjudicated(turns, board.ply(), rules)
    return None if result is None else (result, ADJUDICATION)


def play(white_and_black: Sequence[Player], start: chess.Board, rules: Rules, search: Search) -> Game:
    board, turns, game = start.copy(), list[Turn](), object()
    limit = chess.engine.Limit(**vars(search.limit))
    while (ending := _ending(board, turns, rules)) is None:
        side, clock = chess.COLOR_NAMES[board.turn], limit.clock(board.turn)
        turn = white_and_black[not board.turn].move(board, limit, game, (clock or limit.time or 0) + search.patience)
        if clock is not None:
            if turn.seconds > clock + _GRACE_SECONDS:
                lost = not board.has_insufficient_material(not board.turn)
                return Game(start, turns, (-1 if board.turn else 1) * lost, TIME_FORFEIT)
            setattr(limit, f"{side}_clock", max(clock - turn.seconds, 0) + getattr(limit, f"{side}_inc"))
        turns.append(turn)
        board.push(turn.move)
    return Game(start, turns, *ending)
