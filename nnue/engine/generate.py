"""Training data from an engine that plays itself."""

import random
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import chess
import chess.engine
import numpy as np

from nnue.board.fen import board_record
from nnue.board.record import MATE, NO_SCORE, RECORD
from nnue.data.formats.binpack.writer import BinpackWriter
from nnue.errors import UserError, require
from nnue.files import write_atomically

_LARGEST_SCORE = 30_000  # below the scores that stand for mates and tablebase wins
_MOVE_SECONDS = 600  # a search this long is a hung engine


@dataclass(frozen=True, kw_only=True)
class SelfPlay:
    """How the games are played."""

    positions: int = 100_000
    """Stop after the game that reaches this many positions."""
    depth: int = 6
    """Search depth of each move."""
    random_plies: int = 8
    """Each game opens with this many random moves, or one more. They aren't recorded."""
    max_plies: int = 400
    """A game this long is a draw."""
    units_per_centipawn: float = 2.08
    """Scores are the engine's centipawns times this. The default gives binpack's customary 208 units a pawn."""
    seed: int = 0
    """Seeds the openings."""

    def __post_init__(self) -> None:
        require(self.positions >= 1, "--positions", self.positions, "1 or more")
        require(self.depth >= 1, "--depth", self.depth, "1 or more")
        require(0 <= self.random_plies <= 200, "--random-plies", self.random_plies, "from 0 to 200")
        require(self.max_plies > self.random_plies + 1, "--max-plies", self.max_plies, "above --random-plies + 1")
        factor = self.units_per_centipawn
        require(0 < factor <= 1000, "--units-per-centipawn", factor, "above 0 and at most 1000")


def internal_score(score: chess.engine.Score, units_per_centipawn: float) -> int:
    """A UCI score as binpack holds it. A mate in n plies is `MATE` - n."""
    moves = score.mate()
    if moves is not None:
        return MATE - (2 * moves - 1) if moves > 0 else -(MATE + 2 * moves)
    return max(-_LARGEST_SCORE, min(round(score.score(mate_score=0) * units_per_centipawn), _LARGEST_SCORE))


def random_opening(plies: int, generator: random.Random) -> chess.Board:
    """A position after so many random moves, in which the game goes on."""
    board = chess.Board()
    while board.ply() < plies:
        board.push(generator.choice(list(board.legal_moves)))
        if board.is_game_over():
            board.reset()
    return board


def _search(engine: chess.engine.SimpleEngine, board: chess.Board, depth: int, game: int) -> chess.engine.PlayResult:
    watchdog = threading.Timer(_MOVE_SECONDS, engine.close)
    watchdog.start()
    try:
        return engine.play(board, chess.engine.Limit(depth=depth), game=game, info=chess.engine.INFO_SCORE)
    finally:
        watchdog.cancel()


def play_game(engine: chess.engine.SimpleEngine, settings: SelfPlay, number: int) -> np.ndarray:
    generator = random.Random(f"{settings.seed} {number}")
    board = random_opening(settings.random_plies + generator.randrange(2), generator)
    played = []
    while not (board.is_game_over() or board.is_fifty_moves() or board.is_repetition()):
        if board.ply() >= settings.max_plies:
            break
        reply = _search(engine, board, settings.depth, number)
        if not reply.move:
            raise chess.engine.EngineError(f"no move in {board.fen()}")
        score = reply.info.get("score")
        units = NO_SCORE if score is None else internal_score(score.relative, settings.units_per_centipawn)
        played.append((board.copy(stack=False), reply.move, units))
        board.push(reply.move)
    loss = -1 if board.is_checkmate() else 0
    results = {board.turn: loss, not board.turn: -loss}
    return np.array([board_record(*turn, results[turn[0].turn]) for turn in played], dtype=RECORD)


def generate(program: Path, target: Path, settings: SelfPlay, advance: Callable[[int], None]) -> tuple[int, int]:
    """Write a binpack file and return its games and positions. `advance` hears of each game's length.

    If the user interrupts or the engine fails, the games that were finished are kept.
    """
    if target.exists():
        raise UserError(f"{target}: the file exists; choose another name")
    games = positions = 0
    failure = None
    with write_atomically(target) as file:
        writer = BinpackWriter(file)
        try:
            with chess.engine.SimpleEngine.popen_uci([str(program)], setpgrp=True) as engine:
                while positions < settings.positions:
                    records = play_game(engine, settings, games)
                    if np.all(records["score"] == NO_SCORE):
                        raise chess.engine.EngineError("it reports no scores")
                    writer.write(records)
                    games, positions = games + 1, positions + len(records)
                    advance(len(records))
        except KeyboardInterrupt:
            if not games:
                raise
        except (chess.engine.EngineError, TimeoutError, OSError) as error:
            failure = f"{program}: failed as a UCI engine: {str(error) or 'it does not answer'}"
            if not games:
                raise UserError(failure) from error
        writer.flush()
    if failure:
        raise UserError(f"{failure}; the {games} games before that are in {target}")
    return games, positions
