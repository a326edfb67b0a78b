"""One game of an engine against itself, and the process that plays one after another."""

import random
import signal
import threading
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path

import chess
import chess.engine
import numpy as np

from nnue.board.fen import board_record
from nnue.board.record import LARGEST_SCORE, MATE, NO_SCORE, RECORD
from nnue.engine.openings import opening
from nnue.errors import UserError, require

_MOVE_SECONDS = 600  # a search this long is a hung engine
_DEFAULT_DEPTH, _DEFAULT_RANDOM_PLIES = 6, 8


@dataclass(frozen=True, kw_only=True)
class SelfPlay:
    """How the games are played."""

    depth: int | None = None
    """Search each move to this depth. The default is 6, unless there is a limit of nodes."""
    nodes: int | None = None
    """Search each move for this many nodes."""
    random_plies: int | None = None
    """Open with this many random moves, or one more, which aren't recorded. The default is 8, or 0 with a book."""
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
    units_per_centipawn: float = 0
    """Scores are the engine's centipawns times this. The default is the format's: 2.08 for binpack, and else 1."""
    seed: int = 0
    """Seeds the openings."""
    options: tuple[str, ...] = ()
    """Each is NAME=VALUE."""

    def check(self) -> None:
        limits = {"depth": (1, 1000), "nodes": (1, 10**12), "random_plies": (0, 200), "max_plies": (1, 16_000)}
        limits |= dict.fromkeys(("win_score", "win_plies", "draw_plies"), (1, 10**5)) | dict.fromkeys(
            ("draw_score", "draw_from"), (0, 10**5)
        )
        for name, (low, high) in limits.items():
            value = getattr(self, name)
            require(
                value is None or low <= value <= high, f"--{name.replace('_', '-')}", value, f"from {low} to {high}"
            )
        factor = self.units_per_centipawn
        require(0 < factor <= 1000, "--units-per-centipawn", factor, "above 0 and at most 1000")
        for option in self.options:
            is_setting = option.isprintable() and bool(option.partition("=")[0].strip()) and "=" in option
            require(is_setting, "--option", option, "NAME=VALUE, on one line")


def internal_score(score: chess.engine.Score, units_per_centipawn: float) -> int:
    """A UCI score as a record holds it. A mate in n plies is `MATE` - n."""
    moves = score.mate()
    if moves is not None:
        return MATE - min(2 * moves - 1, 245) if moves > 0 else -(MATE + max(2 * moves, -245))
    return max(-LARGEST_SCORE, min(round(score.score(mate_score=0) * units_per_centipawn), LARGEST_SCORE))


def _adjudicated(scores: list[int | None], ply: int, settings: SelfPlay) -> int | None:
    """White's result, from White's centipawns so far, or None to play on."""

    def stays(plies: int, low: float, high: float) -> bool:
        return len(scores) >= plies and all(score is not None and low <= score <= high for score in scores[-plies:])

    win, draw = settings.win_score, settings.draw_score
    if win is not None and (stays(settings.win_plies, win, np.inf) or stays(settings.win_plies, -np.inf, -win)):
        return int(np.sign(scores[-1] or 0))
    return 0 if draw is not None and ply >= settings.draw_from and stays(settings.draw_plies, -draw, draw) else None


def _result(board: chess.Board, scores: list[int | None], settings: SelfPlay) -> int | None:
    """White's, or None if the game goes on."""
    if not any(board.generate_legal_moves()):
        return (-1 if board.turn else 1) if board.is_check() else 0
    drawn = board.is_insufficient_material() or board.halfmove_clock >= 100 or board.is_repetition()
    return 0 if scores and (drawn or board.ply() >= settings.max_plies) else _adjudicated(scores, board.ply(), settings)


def play_game(engine: chess.engine.SimpleEngine, settings: SelfPlay, number: int, fen: str | None) -> np.ndarray:
    generator = random.Random(f"{settings.seed} {number}")
    plies = (0 if fen else _DEFAULT_RANDOM_PLIES) if settings.random_plies is None else settings.random_plies
    board = opening(fen, plies + generator.randrange(2) * (plies > 0), settings.chess960, generator)
    limit = chess.engine.Limit(
        depth=settings.depth or (None if settings.nodes else _DEFAULT_DEPTH), nodes=settings.nodes
    )
    played, scores = [], list[int | None]()
    while (result := _result(board, scores, settings)) is None:
        watchdog = threading.Timer(_MOVE_SECONDS, engine.close)
        watchdog.start()
        try:
            reply = engine.play(board, limit, game=number, info=chess.engine.INFO_SCORE)
        finally:
            watchdog.cancel()
        if not reply.move:
            raise chess.engine.EngineError(f"no move in {board.fen()}")
        score = reply.info.get("score")
        scores.append(None if score is None else score.white().score(mate_score=10**6))
        units = NO_SCORE if score is None else internal_score(score.relative, settings.units_per_centipawn)
        played.append((board.copy(stack=False), reply.move, units))
        board.push(reply.move)
    if all(score is None for score in scores):
        raise chess.engine.EngineError("it reports no scores")
    return np.array([board_record(*turn, result if turn[0].turn else -result) for turn in played], dtype=RECORD)


def serve(connection: Connection, program: Path, settings: SelfPlay) -> None:
    """Answers each game's number and FEN with its records, or with why it failed. It ends with the connection."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides
    with suppress(EOFError, ConnectionError):
        try:
            with chess.engine.SimpleEngine.popen_uci([str(program)], timeout=60, setpgrp=True) as engine:
                engine.configure(
                    {name.strip(): value for name, _, value in (each.partition("=") for each in settings.options)}
                )
                while True:
                    connection.send(play_game(engine, settings, *connection.recv()))
        except UserError as error:
            connection.send(str(error))
        except (chess.engine.EngineError, TimeoutError, OSError) as error:
            connection.send(f"{program}: failed as a UCI engine: {str(error)[:300] or 'it does not answer'}")
