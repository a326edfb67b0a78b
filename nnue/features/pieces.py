"""Feature sets with one feature for each man on the board, tabulated from a plain function."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

from nnue.board.position import BLACK, KING, MOST_MEN, PAWN, WHITE
from nnue.errors import UserError

PieceIndex = Callable[[int, int, int, int, int], int | None]
"""(perspective, its king's square, colour, piece type, square) to a row, or None where the man has no feature."""

NO_ROW = -1
_SHAPE = (2, 64, 2, 6, 64)


@dataclass(frozen=True, eq=False)
class PieceFeatures:
    name: str
    rows: int
    table: np.ndarray
    """The index function's values: int32 [perspective, king, colour, piece type - 1, square]."""
    shared_rows: np.ndarray
    """The factorizer: for each row, the row of weights that it shares with others in training, or `NO_ROW`."""

    most_active = MOST_MEN

    def __post_init__(self) -> None:
        if self.table.shape != _SHAPE or self.table.min() < NO_ROW or self.table.max() >= self.rows:
            raise UserError(f"feature set {self.name}: its indices must be from 0 to {self.rows - 1}")


def _placements() -> Iterator[tuple[int, int, int, int, int]]:
    """The arguments that a position can give an index function."""
    for perspective, king, colour, piece, square in product(
        (WHITE, BLACK), range(64), (WHITE, BLACK), range(PAWN, KING + 1), range(64)
    ):
        own_king = piece == KING and colour == perspective
        if (square == king) == own_king and not (piece == PAWN and square >> 3 in (0, 7)):
            yield perspective, king, colour, piece, square


def _tabulate(index: PieceIndex) -> np.ndarray:
    table = np.full(_SHAPE, NO_ROW, np.int32)
    for perspective, king, colour, piece, square in _placements():
        row = index(perspective, king, colour, piece, square)
        if row is not None:
            table[perspective, king, colour, piece - 1, square] = row
    return table


def piece_features(name: str, rows: int, index: PieceIndex, factorizer: PieceIndex) -> PieceFeatures:
    """Tabulate a feature set. `factorizer` is a coarser set: men that share a row of `index` share one of it too."""
    features = PieceFeatures(name, rows, _tabulate(index), np.full(rows, NO_ROW, np.int32))
    active = features.table != NO_ROW
    features.shared_rows[features.table[active]] = _tabulate(factorizer)[active]
    return features
