"""Where the stream keeps the records that it shuffles. The order doesn't depend on that."""

from typing import Any

import numpy as np

from nnue.board.record import RECORD, copy_records, take_records
from nnue.data.shuffle import gather_shuffled
from nnue.threads import split

Records = Any
"""An array that has a length and slices, of whatever kind a shelf makes."""

_GATHERED_BY_THREAD = 1 << 17


class Shelf:
    """In main memory."""

    def empty(self, count: int) -> Records:
        return np.empty(count, RECORD)

    def put(self, target: Records, records: np.ndarray) -> None:
        target.view(np.uint8)[:] = records.view(np.uint8)  # NumPy copies a structured array field by field

    def gather(self, target: Records, window: Records, key: int, first: int, threads: int) -> None:
        """Fill `target` from the window's `first` record on, in the order that `key` gives."""
        threads = min(threads, -(-len(target) // _GATHERED_BY_THREAD))
        split(gather_shuffled, len(target), threads, window, np.uint64(key), first, target)

    def take(self, parts: list[Records], places: np.ndarray) -> Records:
        """From the parts, one after the other."""
        return take_records(copy_records(*parts), places)
