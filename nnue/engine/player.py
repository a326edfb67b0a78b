"""A running UCI engine that makes moves. Whatever goes wrong with it is a `UserError` that says what."""

import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import chess
import chess.engine

from nnue.errors import UserError, require

_START_SECONDS = 60


class Seat(NamedTuple):
    """How to start an engine."""

    name: str
    """For messages and a game's headers."""
    program: Path
    options: dict[str, str]
    folder: Path | None = None
    """Where it runs."""


class Turn(NamedTuple):
    move: chess.Move
    score: chess.engine.PovScore | None
    depth: int
    seconds: float


def parse_options(flag: str, options: Iterable[str]) -> dict[str, str]:
    parsed = {}
    for option in options:
        name, equals, value = option.partition("=")
        require(option.isprintable() and bool(name.strip() and equals), flag, option, "NAME=VALUE, on one line")
        parsed[name.strip()] = value
    return parsed


class Player:
    def __init__(self, name: str, engine: chess.engine.SimpleEngine) -> None:
        self.name, self._engine = name, engine

    def move(self, board: chess.Board, limit: chess.engine.Limit, game: object, patience: float) -> Turn:
        """A new `game` clears the engine's memory. After `patience` seconds it counts as hung."""
        watchdog, started = threading.Timer(patience, self._engine.close), time.monotonic()
        watchdog.start()
        try:
            reply = self._engine.play(board, limit, game=game, info=chess.engine.INFO_SCORE)
            if not reply.move:
                raise chess.engine.EngineError("it gave no move")
        except (chess.engine.EngineError, TimeoutError) as error:
            hung = time.monotonic() - started >= patience
            raise self.failure(f"no move within {patience:.3g} s" if hung else error, board) from error
        finally:
            watchdog.cancel()
        return Turn(reply.move, reply.info.get("score"), reply.info.get("depth", 0), time.monotonic() - started)

    def failure(self, cause: object, board: chess.Board) -> UserError:
        return UserError(f"{_failure(self.name, cause)}, in {board.fen()}")


def _failure(name: str, cause: object) -> str:
    return f"{name}: failed as a UCI engine: {str(cause)[:300] or 'it does not answer'}"


@contextmanager
def seated(seat: Seat) -> Iterator[Player]:
    """In a process group of its own, so that Ctrl-C is for us to handle."""
    popen = chess.engine.SimpleEngine.popen_uci
    try:
        with popen([str(seat.program)], timeout=_START_SECONDS, setpgrp=True, cwd=seat.folder) as engine:
            engine.configure(seat.options)
            engine.ping()
            engine.timeout = None  # moves have their watchdog
            yield Player(seat.name, engine)
    except (chess.engine.EngineError, TimeoutError, OSError) as error:
        raise UserError(_failure(seat.name, error)) from error
