"""An engine's games against itself, as records."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import chess
import chess.engine
import numpy as np

from nnue.board.fen import board_record
from nnue.board.record import LARGEST_SCORE, MATE, NO_SCORE, RECORD
from nnue.engine.game import Rules, Search, play
from nnue.engine.openings import numbered_opening
from nnue.engine.player import Player, Seat, parse_options, seated
from nnue.errors import require

_MOVE_SECONDS = 600  # a search this long is a hung engine
_DEFAULT_DEPTH, _DEFAULT_RANDOM_PLIES = 6, 8

Task = tuple[int, str | None]
"""A game's number, and its FEN from the book."""


@dataclass(frozen=True, kw_only=True)
class SelfPlay(Rules):
    """How the games are played."""

    depth: int | None = None
    """Search each move to this depth. The default is 6, unless there is a limit of nodes."""
    random_plies: int | None = None
    """Open with this many random moves, or one more, which aren't recorded. The default is 8, or 0 with a book."""
    units_per_centipawn: float | None = None
    """Scores are the engine's centipawns times this. The default is the format's: 2.08 for binpack, and else 1."""

    def __post_init__(self) -> None:
        super().__post_init__()
        factor = self.units_per_centipawn
        require(factor is None or 0 < factor <= 1000, "--units-per-centipawn", factor, "above 0 and at most 1000")


def internal_score(score: chess.engine.Score, units_per_centipawn: float) -> int:
    """A UCI score as a record holds it. A mate in n plies is `MATE` - n."""
    moves = score.mate()
    if moves is not None:
        return MATE - min(2 * moves - 1, 245) if moves > 0 else -(MATE + max(2 * moves, -245))
    return max(-LARGEST_SCORE, min(round(score.score(mate_score=0) * units_per_centipawn), LARGEST_SCORE))


def _records(player: Player, settings: SelfPlay, task: Task) -> np.ndarray:
    board = numbered_opening(*task, settings, _DEFAULT_RANDOM_PLIES)
    depth = settings.depth or (None if settings.nodes else _DEFAULT_DEPTH)
    search = Search(chess.engine.Limit(depth=depth, nodes=settings.nodes), _MOVE_SECONDS)
    game, records = play((player, player), board, settings, search), []
    if all(turn.score is None for turn in game.turns):
        raise player.failure("it reports no scores", board)
    for move, score, *_ in game.turns:
        units = NO_SCORE if score is None else internal_score(score.relative, settings.units_per_centipawn or 1)
        records.append(board_record(board, move, units, game.result if board.turn else -game.result))
        board.push(move)
    return np.array(records, dtype=RECORD)


@contextmanager
def self_player(program: Path, settings: SelfPlay) -> Iterator[Callable[[Task], np.ndarray]]:
    with seated(Seat(str(program), program, parse_options("--option", settings.options))) as player:
        yield partial(_records, player, settings)
