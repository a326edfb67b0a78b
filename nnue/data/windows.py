"""Sources that mix by size, shuffled in windows."""

from collections.abc import Generator, Iterable
from contextlib import closing
from itertools import count, cycle, dropwhile
from typing import NamedTuple

import numpy as np

from nnue.data.filters import FATES, KEPT
from nnue.data.formats.base import BLOCK_RECORDS
from nnue.data.sharing import Sharing
from nnue.data.shelf import Records, Shelf
from nnue.data.shuffle import derive_key
from nnue.data.sources import Sources
from nnue.data.survey import Survey
from nnue.threads import ahead

_FEWEST_IN_WINDOW = 1 << 16  # an endless stream repeats a smaller epoch, and doesn't read it again for each use


class Place(NamedTuple):
    """A point in the stream: the first block of a window, and how many of that window's positions lie behind."""

    epoch: int = 0
    rank: int = 0
    part: int = 0
    offset: int = 0


class Reading(NamedTuple):
    endless: bool
    shelf: Shelf
    sharing: Sharing | None = None


class Windows:
    """Each epoch gives every training position once. It is cut into windows, and each window is shuffled whole."""

    def __init__(self, sources: Sources, survey: Survey, size: int, seed: int) -> None:
        self.sources = sources
        self.survey = survey
        self.size = size
        self.seed = seed
        self.counts = np.zeros(len(FATES), np.int64)
        """Of all that has been read, which is up to two windows ahead of training."""

    def read(
        self, sizes: Iterable[int], place: Place, reading: Reading
    ) -> Generator[tuple[Records, Place], None, None]:
        """Arrays of the given sizes, each with the place after it. Unless it is endless, the last may be short."""
        shelf = reading.shelf
        with closing(ahead(self._windows(place, reading))) as windows:
            window: Records = ()
            for size in sizes:
                records, filled = shelf.empty(size), 0
                while filled < size:
                    while place.offset >= len(window):
                        if (following := next(windows, None)) is None:
                            if filled:
                                yield records[:filled], place
                            return
                        window, place = following
                    taken, key = (
                        min(size - filled, len(window) - place.offset),
                        derive_key("window", self.seed, *place[:3]),
                    )
                    shelf.gather(records[filled : filled + taken], window, key, place.offset, self.sources.threads)
                    filled, place = filled + taken, place._replace(offset=place.offset + taken)
                yield records, place

    def _windows(self, start: Place, reading: Reading) -> Generator[tuple[Records, Place], None, None]:
        """Whole blocks, joined until there are enough or the epoch ends. Two buffers take turns."""
        wanted, shelf = self.size, reading.shelf
        buffers = cycle([shelf.empty(wanted + BLOCK_RECORDS) for _ in range(2)])
        epochs = count(start.epoch) if reading.endless else [start.epoch]
        window, filled, first_block = next(buffers), 0, start[:3]
        with closing(
            self.sources.blocks(self.seed, epochs, start.rank, self.survey.filters, KEPT, reading.sharing)
        ) as blocks:
            for block in dropwhile(lambda block: block[:3] < first_block, blocks):
                if filled >= wanted or block.epoch != start.epoch:
                    whole_epoch = block.epoch != start.epoch and start.rank == start.part == 0
                    if whole_epoch and 0 < filled < _FEWEST_IN_WINDOW:
                        yield (
                            shelf.take([window[:filled]], np.tile(np.arange(filled), _FEWEST_IN_WINDOW // filled)),
                            start,
                        )
                    else:
                        yield window[:filled], start
                    window, filled, start = next(buffers), 0, Place(*block[:3])
                shelf.put(window[filled : filled + len(block.records)], block.records)
                filled, self.counts = filled + len(block.records), self.counts + block.counts
        yield window[:filled], start
