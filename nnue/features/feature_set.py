"""What all kinds of feature set have in common: a plain function, tabulated once, that a walker then reads."""

from dataclasses import dataclass, field
from functools import cached_property
from math import ceil
from typing import ClassVar

import numpy as np

from nnue.board.position import MOST_MEN
from nnue.errors import UserError

NO_ROW = -1


@dataclass(frozen=True, eq=False)
class FeatureSet:
    name: str
    rows: int
    weight_type: str
    """The integer type of its weights in the engine's file."""
    table: np.ndarray
    """int32: the index function's value for each of its arguments, or `NO_ROW`."""
    shared_rows: np.ndarray
    """The factorizer: for each row, the row of weights that it shares with others in training, or `NO_ROW`."""
    summary: str = field(default="", kw_only=True, compare=False)
    """How its rows are numbered, in words."""

    table_shape: ClassVar[tuple[int, ...]]
    most_by_man: ClassVar[tuple[float, float]]
    """The most features that a pawn, and that any other man, can account for: so no list is ever cut short."""

    def __post_init__(self) -> None:
        if self.table.shape != self._expected_shape or self.table.min() < NO_ROW or self.table.max() >= self.rows:
            raise UserError(f"feature set {self.name}: its indices must be from 0 to {self.rows - 1}")

    @property
    def _expected_shape(self) -> tuple[int, ...]:
        return self.table_shape

    @property
    def most_active(self) -> int:
        return ceil(MOST_MEN * max(self.most_by_man))

    @cached_property
    def used_rows(self) -> np.ndarray:
        return np.bincount(self.table[self.table != NO_ROW], minlength=self.rows) > 0
