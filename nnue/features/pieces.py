"""Feature sets with one feature for each man on the board."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

from nnue.board.position import BLACK, KING, PAWN, WHITE
from nnue.features.feature_set import NO_ROW, FeatureSet

PieceIndex = Callable[[int, int, int, int, int], int | None]
"""(perspective, its king's square, colour, piece type, square) to a row, or None where the man has no feature."""


@dataclass(frozen=True, eq=False)
class PieceFeatures(FeatureSet):
    table_shape = (2, 64, 2, 6, 64)  # perspective, king, colour, piece type - 1, square
    most_by_man = (1, 1)


def _placements() -> Iterator[tuple[int, int, int, int, int]]:
    """The arguments that a position can give an index function."""
    for perspective, king, colour, piece, square in product(
        (WHITE, BLACK), range(64), (WHITE, BLACK), range(PAWN, KING + 1), range(64)
    ):
        own_king = piece == KING and colour == perspective
        if (square == king) == own_king and not (piece == PAWN and square >> 3 in (0, 7)):
            yield perspective, king, colour, piece, square


def _tabulate(index: PieceIndex) -> np.ndarray:
    table = np.full(PieceFeatures.table_shape, NO_ROW, np.int32)
    for perspective, king, colour, piece, square in _placements():
        row = index(perspective, king, colour, piece, square)
        if row is not None:
            table[perspective, king, colour, piece - 1, square] = row
    return table


def piece_features(name: str, rows: int, index: PieceIndex, factorizer: PieceIndex) -> PieceFeatures:
    """Tabulate a feature set. `factorizer` is a coarser set: men that share a row of `index` share one of it too."""
    features = PieceFeatures(name, rows, "int16", _tabulate(index), np.full(rows, NO_ROW, np.int32))
    active = features.table != NO_ROW
    features.shared_rows[features.table[active]] = _tabulate(factorizer)[active]
    return features
