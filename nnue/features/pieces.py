"""Feature sets with one feature for each man on the board."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

from nnue.board.position import BLACK, KING, PAWN, WHITE
from nnue.features.counts import CountTable
from nnue.features.feature_set import NO_ROW, FeatureSet

PieceIndex = Callable[..., int | None]
"""(perspective, its king's square, colour, piece type, square) to a row, or None where the man has no feature.

For a set that depends on the material, its class is a sixth argument.
"""


@dataclass(frozen=True, eq=False)
class PieceFeatures(FeatureSet):
    material: CountTable | None = None
    """From each perspective, the class that is the table's first index."""

    table_shape = (2, 64, 2, 6, 64)  # for each class: perspective, king, colour, piece type - 1, square
    most_by_man = (1, 1)

    @property
    def _expected_shape(self) -> tuple[int, ...]:
        return self.material.size if self.material else 1, *self.table_shape


def _placements() -> Iterator[tuple[int, int, int, int, int]]:
    """The arguments that a position can give an index function."""
    for perspective, king, colour, piece, square in product(
        (WHITE, BLACK), range(64), (WHITE, BLACK), range(PAWN, KING + 1), range(64)
    ):
        own_king = piece == KING and colour == perspective
        if (square == king) == own_king and not (piece == PAWN and square >> 3 in (0, 7)):
            yield perspective, king, colour, piece, square


def _tabulate(index: PieceIndex, material: CountTable | None) -> np.ndarray:
    classes = [(each,) for each in range(material.size)] if material else [()]
    tables = np.full((len(classes), *PieceFeatures.table_shape), NO_ROW, np.int32)
    for table, kind in zip(tables, classes, strict=True):
        for perspective, king, colour, piece, square in _placements():
            row = index(perspective, king, colour, piece, square, *kind)
            if row is not None:
                table[perspective, king, colour, piece - 1, square] = row
    return tables


def piece_features(
    name: str, rows: int, index: PieceIndex, factorizer: PieceIndex | None = None, material: CountTable | None = None
) -> PieceFeatures:
    """Tabulate a feature set. `factorizer` is a coarser set: men that share a row of `index` share one of it too."""
    features = PieceFeatures(name, rows, "int16", _tabulate(index, material), np.full(rows, NO_ROW, np.int32), material)
    if factorizer:
        active = features.table != NO_ROW
        features.shared_rows[features.table[active]] = _tabulate(factorizer, material)[active]
    return features
