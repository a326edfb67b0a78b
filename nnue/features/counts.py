"""Tables over counts of men. One chooses a position's bucket; others choose a feature set's block of rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from math import prod
from typing import NamedTuple

import numpy as np

from nnue.errors import UserError

MOST_CELLS = 1 << 20

_KINDS = {  # what each man counts for, pawn to king
    "men": (1, 1, 1, 1, 1, 1),
    "pawns": (1, 0, 0, 0, 0, 0),
    "knights": (0, 1, 0, 0, 0, 0),
    "bishops": (0, 0, 1, 0, 0, 0),
    "rooks": (0, 0, 0, 1, 0, 0),
    "queens": (0, 0, 0, 0, 1, 0),
    "minors": (0, 1, 1, 0, 0, 0),
    "majors": (0, 0, 0, 1, 1, 0),
    "material": (1, 3, 3, 5, 9, 0),
}
COUNTS = {
    prefix + kind: np.outer(sides, weights).astype(np.int32)
    for prefix, sides in {"": (1, 1), "our_": (1, 0), "their_": (0, 1)}.items()
    for kind, weights in _KINDS.items()
}
"""For each count, [ours and theirs, piece type - 1]."""


@dataclass(frozen=True, eq=False)
class CountTable:
    counts: tuple[str, ...]
    values: np.ndarray
    """int32, with an axis for each count. A count beyond its axis reads as the last."""
    size: int
    """Values are below this."""

    def __post_init__(self) -> None:
        if self.values.ndim != len(self.counts) or self.values.min() < 0 or self.values.max() >= self.size:
            raise UserError(f"the table over {', '.join(self.counts)} must hold values from 0 to {self.size - 1}")


class Lookups(NamedTuple):
    """Several tables, as the walkers read them."""

    terms: np.ndarray
    """int32 [tables, counts, 14]: a count's twelve weights, its largest value and its stride. Unused ones are 0."""
    values: np.ndarray  # int32 [tables, cells]


@cache
def _armies() -> np.ndarray:
    """[armies, piece type - 1]: all that one side can have, as each promotion costs a pawn."""
    start = np.array([2, 2, 2, 1])
    men = np.indices((9, *(start + 9))).reshape(5, -1).T
    possible = men[men[:, 0] + (men[:, 1:] - start).clip(min=0).sum(axis=1) <= 8]
    return np.pad(possible, ((0, 0), (0, 1)), constant_values=1)


def count_table(counts: Sequence[str], function: Callable[..., int], size: int | None = None) -> CountTable:
    """Tabulate a function of these counts. It is asked only about what a game can reach; the other cells hold 0."""
    ours, theirs = (np.array([COUNTS[name][side] for name in counts]) @ _armies().T for side in range(2))
    shape = tuple((ours.max(axis=1) + theirs.max(axis=1) + 1).tolist())
    if prod(shape) > MOST_CELLS:
        raise UserError(f"a table over {', '.join(counts)} has more than {MOST_CELLS:,} cells; use fewer counts")
    reached, values = np.zeros(shape, bool), np.zeros(shape, np.int32)
    our_cells, their_cells = (np.unique(np.ravel_multi_index(tuple(side), shape)) for side in (ours, theirs))
    for cell in our_cells:
        reached.reshape(-1)[cell + their_cells] = True
    values[reached] = [function(*cell) for cell in np.argwhere(reached).tolist()]
    return CountTable(tuple(counts), values, size or int(values.max()) + 1)


def by_men(function: Callable[[int], int], size: int | None = None) -> CountTable:
    return count_table(["men"], function, size)


def stack(tables: Sequence[CountTable | None]) -> Lookups:
    """None stands for a table of one cell, which holds 0."""
    present = {number: table for number, table in enumerate(tables) if table is not None}
    terms = np.zeros((len(tables), max(len(table.counts) for table in present.values()), 14), np.int32)
    values = np.zeros((len(tables), max(table.values.size for table in present.values())), np.int32)
    for number, table in present.items():
        shape = table.values.shape
        values[number, : table.values.size] = table.values.ravel()
        for axis, name in enumerate(table.counts):
            terms[number, axis] = *COUNTS[name].ravel(), shape[axis] - 1, prod(shape[axis + 1 :])
    return Lookups(terms, values)
