"""Files that mix by their size: cut into byte ranges, which are decoded and filtered on threads."""

import hashlib
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from itertools import cycle, tee
from typing import NamedTuple

import numpy as np

from nnue.board.record import RECORD
from nnue.data.config import SourceConfig
from nnue.data.damage import Damage
from nnue.data.filters import Filters, select
from nnue.data.finding import SAMPLE, find_files
from nnue.data.formats.base import BLOCK_RECORDS, RANGE_BYTES, RangeFile
from nnue.data.formats.binpack.reader import BinpackFile
from nnue.data.labels import rescale, standardize
from nnue.data.sharing import Selected, Sharing
from nnue.data.shuffle import derive_key, shuffled_range
from nnue.threads import chained, in_order

_SAMPLED_RECORDS = 1 << 17
_FINGERPRINT_BYTES = 4096


def sample_positions(count: int) -> np.ndarray:
    """Records spread evenly over the first games of the sample that ships with the package."""
    (path,) = find_files(SAMPLE)
    file = BinpackFile(path, Damage(path, skip=False))
    records, games = np.empty(_SAMPLED_RECORDS, RECORD), np.empty(_SAMPLED_RECORDS, np.uint32)
    decoded = next(file.blocks(0, file.size, records, games))
    return records[np.arange(count) * decoded // count]


def fingerprint(file: RangeFile) -> str:
    """Its size and a hash of its end: enough to notice that it was replaced."""
    end = file.read(max(0, file.size - _FINGERPRINT_BYTES), _FINGERPRINT_BYTES)
    return f"{file.size} {hashlib.sha256(end).hexdigest()[:16]}"


class Source(NamedTuple):
    config: SourceConfig
    files: list[RangeFile]


class Block(NamedTuple):
    """Filtered records of one range: nearly always all of them."""

    epoch: int
    rank: int  # the range's place in its epoch's order
    part: int  # counts the blocks of a range
    records: np.ndarray  # valid until the next block is asked for
    counts: np.ndarray  # by `FATES`


class _Task(NamedTuple):
    """One range in one epoch."""

    epoch: int
    rank: int
    number: int  # among the ranges of all files
    source: int
    file: RangeFile
    start: int

    def blocks(self, parts: Iterable[Selected]) -> Iterator[Block]:
        return (Block(self.epoch, self.rank, part, *each) for part, each in enumerate(parts))


def _shared(
    tasks: Iterator[_Task], read: Callable[[_Task], Iterator[Selected]], sharing: Sharing, threads: int
) -> Generator[Block, None, None]:
    ahead, in_turn = tee(enumerate(tasks))
    own = ((turn, read(task), task.file.damage) for turn, task in ahead if sharing.is_own(turn))
    with closing(in_order(lambda each: sharing.tell(*each), own, threads)) as told:
        for turn, task in in_turn:
            yield from task.blocks(next(told) if sharing.is_own(turn) else sharing.hear(turn, task.file.damage))


class Sources:
    """Every range of every file. An epoch reads each once, in a seeded order. Scores are converted to `pawn`."""

    def __init__(self, sources: Sequence[Source], pawn: float, threads: int) -> None:
        self.sources = sources
        self.pawn = pawn
        self.threads = threads
        self._files = [(number, file) for number, source in enumerate(sources) for file in source.files]
        self._first_ranges = np.cumsum([0, *(-(-file.size // RANGE_BYTES) for _, file in self._files)])
        self.ranges = int(self._first_ranges[-1])

    def blocks(
        self,
        seed: int,
        epochs: Iterable[int],
        first_rank: int,
        filters: Sequence[Filters],
        fate: int,
        sharing: Sharing | None = None,
    ) -> Generator[Block, None, None]:
        """The records that meet `fate` by their source's filters. Threads work ahead, but the order is fixed."""

        def selected(task: _Task, records: np.ndarray, games: np.ndarray) -> Iterator[Selected]:
            file = task.file
            for part, count in enumerate(file.blocks(task.start, task.start + RANGE_BYTES, records, games)):
                key = derive_key("skip", seed, task.epoch, task.number, part)
                chosen, counts = select(records[:count], games, filters[task.source], key, fate, file.units_per_pawn)
                standardize(chosen)
                if file.units_per_pawn != self.pawn:
                    rescale(chosen, self.pawn / file.units_per_pawn)
                yield chosen, counts

        threads = min(self.threads, sharing.mail.cores) if sharing else self.threads
        buffers = cycle(
            [(np.empty(BLOCK_RECORDS, RECORD), np.empty(BLOCK_RECORDS, np.uint32)) for _ in range(threads + 1)]
        )
        tasks = self._order(seed, epochs, first_rank)
        if sharing:
            return _shared(tasks, lambda task: selected(task, *next(buffers)), sharing, threads)
        return chained((task.blocks(selected(task, *next(buffers))) for task in tasks), threads)

    def _order(self, seed: int, epochs: Iterable[int], first_rank: int) -> Iterator[_Task]:
        for epoch in epochs:
            order = shuffled_range(self.ranges, derive_key("ranges", seed, epoch))
            for rank in range(first_rank, self.ranges):
                number = int(order[rank])
                place = np.searchsorted(self._first_ranges, number, side="right") - 1
                start = (number - int(self._first_ranges[place])) * RANGE_BYTES
                yield _Task(epoch, rank, number, *self._files[place], start)
            first_rank = 0
