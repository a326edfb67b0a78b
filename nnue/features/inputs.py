"""All that a net reads from a board: its feature sets and its bucket."""

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from math import ceil
from typing import NamedTuple

import numpy as np

from nnue.board.position import MOST_MEN
from nnue.errors import UserError
from nnue.features.counts import CountTable, stack
from nnue.features.feature_set import NO_ROW, FeatureSet
from nnue.features.pairs import PairFeatures, PawnPairFeatures, ThreatFeatures
from nnue.features.pieces import PieceFeatures

MOST_BUCKETS = 256


class Tables(NamedTuple):
    """What a walker reads. Each kind's sets are stacked, and their indices are into the net's one table of weights."""

    pieces: np.ndarray
    threats: np.ndarray
    threat_views: np.ndarray
    pawn_pairs: np.ndarray
    pawn_pair_views: np.ndarray
    count_terms: np.ndarray
    count_values: np.ndarray
    """With `count_terms`, the `Lookups`: of the bucket, and then for each piece set of its place in `pieces`."""


@dataclass(frozen=True, eq=False)
class Inputs:
    sets: tuple[FeatureSet, ...]
    """Their rows follow each other in one table."""
    bucket_table: CountTable
    """Read from the side to move's perspective."""

    def __post_init__(self) -> None:
        if self.buckets > MOST_BUCKETS:
            raise UserError(f"buckets must be from 0 to {MOST_BUCKETS - 1}")

    @property
    def rows(self) -> int:
        return sum(features.rows for features in self.sets)

    @property
    def slots(self) -> int:
        """The length of a padded list of features."""
        return ceil(MOST_MEN * np.sum([features.most_by_man for features in self.sets], axis=0).max())

    @property
    def buckets(self) -> int:
        return self.bucket_table.size

    @property
    def spans(self) -> list[tuple[FeatureSet, slice]]:
        """Each set with its rows in the one table."""
        ends = accumulate(features.rows for features in self.sets)
        return [(features, slice(end - features.rows, end)) for features, end in zip(self.sets, ends, strict=True)]

    @cached_property
    def tables(self) -> Tables:
        def indices(kind: type[FeatureSet]) -> np.ndarray:
            spans = [(each.table, span.start) for each, span in self.spans if isinstance(each, kind)]
            tables = [np.where(table == NO_ROW, NO_ROW, table + start) for table, start in spans]
            flat = np.concatenate([np.empty(0, np.int32), *(table.ravel() for table in tables)], dtype=np.int32)
            return flat.reshape(-1, *kind.table_shape)

        def pairs(kind: type[PairFeatures]) -> tuple[np.ndarray, np.ndarray]:
            views = [each.views & 63 for each in self.sets if isinstance(each, kind)]
            return indices(kind), np.array(views, np.int32).reshape(-1, 2, 64)

        piece_sets = [each for each in self.sets if isinstance(each, PieceFeatures)]
        lookups = stack([self.bucket_table, *(each.material for each in piece_sets)])
        lookups.values[2:] += np.cumsum([len(each.table) for each in piece_sets[:-1]], dtype=np.int32)[:, None]
        return Tables(indices(PieceFeatures), *pairs(ThreatFeatures), *pairs(PawnPairFeatures), *lookups)
