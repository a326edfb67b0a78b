"""What can be wrong in a data file, and what happens then: the reading stops, or goes on and counts."""

import logging
from pathlib import Path

from nnue.board.position import FLAWS
from nnue.errors import UserError

log = logging.getLogger(__name__)

(
    BAD_PIECE,
    BAD_EN_PASSANT,
    BAD_RESULT,
    BAD_SCORE,
    ILLEGAL_MOVE,
    CUT_OFF,
    TOO_LONG,
    BAD_FEN,
    BAD_FIELDS,
    BAD_SYNTAX,
    OTHER_VARIANT,
) = range(len(FLAWS) + 1, len(FLAWS) + 12)
PROBLEMS = {
    **{code: f"has an impossible position: {reason}" for code, reason in FLAWS.items()},
    BAD_PIECE: "has a board that can't be read",
    BAD_EN_PASSANT: "has an impossible position: no move can have left its en-passant pawn",
    BAD_RESULT: "has a result that is no win, draw or loss",
    BAD_SCORE: "has a score that can't be read",
    ILLEGAL_MOVE: "holds an illegal move",
    CUT_OFF: "is cut off",
    TOO_LONG: "is longer than the limit",
    BAD_FEN: "has a FEN that can't be read",
    BAD_FIELDS: "has other columns than the first rows",
    BAD_SYNTAX: "can't be read",
    OTHER_VARIANT: "is of another variant",
}
"""By the code that a decoder gives. Each follows words such as `the game at byte 8`."""

_MOST_WARNINGS = 5


class Damage:
    """Of one file. A stretch that is read again, in another epoch, counts once."""

    def __init__(self, path: Path, skip: bool) -> None:
        self.path = path
        self.skip = skip
        self.found: dict[int, tuple[int, int]] = {}
        """The places and bytes lost, by offset."""

    def report(self, problem: str, offset: int, size: int, places: int = 1) -> None:
        """`size` bytes are lost, in so many places, the first of them at `offset`."""
        if not self.skip:
            raise UserError(f"{self.path}: {problem}; to go on past damage, pass --data.on_error skip")
        if offset not in self.found and len(self.found) < _MOST_WARNINGS:
            log.warning("Warning: %s: %s; skipped", self.path, problem)
        self.found[offset] = places, size

    @property
    def places(self) -> int:
        return sum(places for places, _ in list(self.found.values()))

    @property
    def size(self) -> int:
        return sum(size for _, size in list(self.found.values()))
