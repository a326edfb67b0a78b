"""All that a net reads from a board: its feature sets and its bucket."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

import numpy as np

from nnue.board.position import MOST_MEN
from nnue.errors import UserError
from nnue.features.pieces import NO_ROW, PieceFeatures

MOST_BUCKETS = 256


def bucket_table(bucket: Callable[[int], int]) -> np.ndarray:
    """Tabulate a function from the number of men to a bucket."""
    return np.array([bucket(max(men, 2)) for men in range(MOST_MEN + 1)], np.int32)


@dataclass(frozen=True, eq=False)
class Inputs:
    sets: tuple[PieceFeatures, ...]
    """Their rows follow each other in one table."""
    bucket_by_men: np.ndarray

    def __post_init__(self) -> None:
        table = self.bucket_by_men
        if table.shape != (MOST_MEN + 1,) or table.min() < 0 or table.max() >= MOST_BUCKETS:
            raise UserError(f"buckets must be from 0 to {MOST_BUCKETS - 1}")

    @property
    def rows(self) -> int:
        return sum(features.rows for features in self.sets)

    @property
    def slots(self) -> int:
        """The length of a padded list of features."""
        return sum(features.most_active for features in self.sets)

    @property
    def buckets(self) -> int:
        return int(self.bucket_by_men.max()) + 1

    @property
    def spans(self) -> list[tuple[PieceFeatures, slice]]:
        """Each set with its rows in the one table."""
        ends = accumulate(features.rows for features in self.sets)
        return [(features, slice(end - features.rows, end)) for features, end in zip(self.sets, ends, strict=True)]

    @cached_property
    def piece_tables(self) -> np.ndarray:
        """The sets' tables, stacked, with indices into the one table."""
        tables = [np.where(each.table == NO_ROW, NO_ROW, each.table + span.start) for each, span in self.spans]
        return np.stack(tables).astype(np.int32)
