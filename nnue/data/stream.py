"""The stream of training positions: a pure function of the files, the settings and the seed."""

from collections import deque
from collections.abc import Generator, Iterable, Sequence
from contextlib import ExitStack, closing
from math import ceil

import numpy as np

from nnue.board.record import copy_records
from nnue.data.config import DataConfig, SourceConfig
from nnue.data.finding import open_source
from nnue.data.formats.base import DataFile
from nnue.data.formats.text.file import TextFile
from nnue.data.labels import common_unit
from nnue.data.sharing import Sharing
from nnue.data.shelf import Records, Shelf
from nnue.data.shuffle import derive_key
from nnue.data.sources import Source, Sources, fingerprint
from nnue.data.survey import survey
from nnue.data.windows import Place, Reading, Windows
from nnue.errors import NoEffect
from nnue.jit import jit
from nnue.threads import ahead

Reads = Generator[tuple[Records, Sequence[int]], None, None]
"""Records, each array with the place in the stream after it."""

_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)


@jit
def _turns(first: int, count: int, bounds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Whose turn each position is, and how many each has. Any stretch holds almost exactly their shares."""
    turns, counts = np.empty(count, np.int16), np.zeros(len(bounds), np.int64)
    for index in range(count):
        point = (np.uint64(first + index) * _GOLDEN_RATIO >> np.uint64(11)) * 2.0**-53
        turns[index] = turn = np.searchsorted(bounds[:-1], point, side="right")
        counts[turn] += 1
    return turns, counts


@jit
def _places(turns: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Where each turn's record is among the sources', which end at `ends`. It stops where one runs out."""
    places, cursors = np.empty(len(turns), np.int64), np.zeros_like(ends)
    cursors[1:] = ends[:-1]
    for index, turn in enumerate(turns):
        if cursors[turn] == ends[turn]:
            return places[:index]
        places[index] = cursors[turn]
        cursors[turn] += 1
    return places


def _require_text(opened: Sequence[tuple[SourceConfig, list[DataFile]]]) -> None:
    for key in ("view", "results"):
        files = [file for source, own in opened for file in own if getattr(source, key) != "auto"]
        if files and not any(isinstance(file, TextFile) for file in files):
            raise NoEffect(f"data.{key}", f"on {files[0].format}, which isn't text")


class Stream:
    """Sources without weights share one `Windows`. With weights each has its own, and they take turns."""

    def __init__(self, config: DataConfig, seed: int) -> None:
        self.config, threads = config, config.resolved_threads
        opened = [(source, open_source(source, config)) for source in config.all_sources]
        _require_text(opened)
        self.sources = [
            Source(each, [file.in_ranges(config.cache, threads) for file in files]) for each, files in opened
        ]
        self.files = [file for source in self.sources for file in source.files]
        self.units_per_pawn = config.net_units_per_pawn or common_unit(file.units_per_pawn for file in self.files)
        weighted = any(source.config.weight for source in self.sources)
        weights = np.array([source.config.weight or 1 for source in self.sources] if weighted else [1])
        self.shares = weights / weights.sum()
        self._parts = []
        for number, share in enumerate(self.shares):
            chosen = Sources(
                [self.sources[number]] if weighted else self.sources, self.units_per_pawn, ceil(threads * share)
            )
            found = survey(chosen, config.validation_share, ceil(config.validation_positions * share))
            own_seed = derive_key("source", seed, number) if number else seed
            self._parts.append(Windows(chosen, found, ceil(config.shuffle_positions * share), own_seed))
        self.held_out = copy_records(*(part.survey.held_out for part in self._parts))[: config.validation_positions]
        self.surveyed = np.sum([part.survey.counts for part in self._parts], axis=0)
        """By `FATES`."""

    @property
    def counts(self) -> np.ndarray:
        """By `FATES`, of all that has been read for training."""
        return np.sum([part.counts for part in self._parts], axis=0)

    @property
    def parts(self) -> int:
        """How many sources, or groups of them, have a place of their own."""
        return len(self._parts)

    def fingerprints(self) -> list[str]:
        return [fingerprint(file) for file in self.files]

    def read(
        self,
        sizes: Iterable[int],
        place: Sequence[int] = (),
        shelf: Shelf | None = None,
        sharing: Sharing | None = None,
    ) -> Reads:
        """Arrays of the given sizes, from a place on through as many epochs as it takes."""
        return ahead(self._read(sizes, place, Reading(True, shelf or Shelf(), sharing)))

    def read_epoch(self, sizes: Iterable[int], epoch: int) -> Reads:
        """As `read`, but for one epoch: its last array may be short. With weights, it ends with its first source."""
        return ahead(self._read(sizes, Place(epoch) * len(self._parts), Reading(False, Shelf())))

    def _read(self, sizes: Iterable[int], place: Sequence[int], reading: Reading) -> Reads:
        """A place is each part's `Place`, and with several parts then the positions taken so far."""
        size = len(Place._fields)
        places = [Place(*place[size * number :][:size]) for number in range(len(self._parts))]
        if len(places) == 1:
            yield from self._parts[0].read(sizes, places[0], reading)
            return
        taken, wanted = sum(place[size * len(places) :]), [deque[int]() for _ in places]
        with ExitStack() as stack:
            reads = []
            for number, (windows, own, at) in enumerate(zip(self._parts, wanted, places, strict=True)):
                within = reading._replace(sharing=reading.sharing and reading.sharing.within(number))
                reads.append(stack.enter_context(closing(windows.read(iter(own.pop, None), at, within))))
            for count in sizes:
                (turns, counts), parts = _turns(taken, count, np.cumsum(self.shares)), []
                for number, own in enumerate(wanted):
                    own.append(int(counts[number]))
                    part, places[number] = next(reads[number], (reading.shelf.empty(0), places[number]))
                    parts.append(part)
                records = reading.shelf.take(parts, _places(turns, np.cumsum([len(part) for part in parts])))
                taken += len(records)
                if len(records):
                    yield records, (*(value for each in places for value in each), taken)
                if len(records) < count:
                    return
