"""From data files to another: in order and whole, unless the user asks for less."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from nnue.board.record import RECORD, take_records
from nnue.data.config import DataConfig
from nnue.data.filler import Filler
from nnue.data.filters import FATES, KEPT, Filters, select
from nnue.data.formats.base import DataFile
from nnue.data.labels import common_unit, rescale
from nnue.data.progress import with_progress
from nnue.data.reorder import interleaved, shuffled
from nnue.data.shuffle import derive_key
from nnue.data.sources import Source
from nnue.data.survey import source_filters
from nnue.data.target import Target
from nnue.errors import UserError
from nnue.threads import ahead


@dataclass(frozen=True, kw_only=True)
class Conversion:
    filter: bool = False
    keep_all: bool = False
    rescale: bool = False
    interleave: bool = False
    shuffle: bool = False
    first: int | None = None
    seed: int = 0
    memory_bytes: float = 2e9
    relabel: Callable[[np.ndarray], np.ndarray] | None = None
    """Gives every record a new score."""


def _first(blocks: Iterable[np.ndarray], count: int) -> Iterator[np.ndarray]:
    for records in blocks:
        yield records[:count]
        count -= len(records)
        if count <= 0:
            return


class Converter:
    def __init__(self, files: Sequence[DataFile], config: DataConfig, target: Target, settings: Conversion) -> None:
        self.files, self.config, self.target, self.settings = files, config, target, settings
        own = target.writer.units_per_pawn
        self.units_per_pawn = own if settings.rescale else common_unit((file.units_per_pawn for file in files), own)
        """Of what is written."""
        self.dropped = Counter[str]()
        self._filters = self._prepare_filters() if settings.filter else None

    def run(self) -> tuple[int, list[Path]]:
        """Returns the number of positions, and the files."""
        settings, threads = self.settings, self.config.resolved_threads
        if settings.interleave:
            sources = [self._read(file, max(threads // len(self.files), 1)) for file in self.files]
            progress = interleaved(sources, by_game=self.target.writer.holds_moves)
        else:
            sizes = np.cumsum([0, *(file.path.stat().st_size for file in self.files)])
            progress = (
                (records, (start + share * (end - start)) / sizes[-1])
                for file, start, end in zip(self.files, sizes, sizes[1:], strict=False)
                for records, share in self._read(file, threads)
            )
        blocks = with_progress("Reading", progress)
        if settings.shuffle:
            most = max(int(settings.memory_bytes / (2 * RECORD.itemsize + 8)), 1)
            blocks = shuffled(blocks, most, self.target.path.parent, np.random.default_rng(settings.seed))
        blocks = blocks if settings.first is None else _first(blocks, settings.first)
        if not settings.relabel:
            return self.target.write(blocks, threads)
        with closing(ahead(records for records in blocks)) as read:  # the device doesn't wait for the reading
            return self.target.write(map(settings.relabel, read), threads)

    def _prepare_filters(self) -> Filters:
        config, threads = self.config, self.config.resolved_threads
        sampled = [file.in_ranges(config.cache, threads) for file in self.files if config.filters.piece_count_weights]
        return source_filters(Source(config.all_sources[0], sampled), threads, validation_share=0)

    def _read(self, file: DataFile, threads: int) -> Iterator[tuple[np.ndarray, float]]:
        filler, number = Filler(), self.files.index(file)
        for block, (records, share) in enumerate(file.read_all(threads)):
            if self._filters is not None:
                key, games = derive_key("convert", self.settings.seed, number, block), np.zeros(len(records), np.uint32)
                records, counts = select(records, games, self._filters, key, KEPT, file.units_per_pawn)
                self.dropped += dict(zip(FATES[:KEPT], counts.tolist(), strict=False))
            if not (self.target.writer.holds_moves or self.settings.keep_all or self.settings.relabel):
                filler.add(records)
            if filler.cause:
                raise UserError(
                    f"{file.path}: {filler.cause}, and {self.target.format} has no moves to reveal that by; pass "
                    "--filter to drop them, or --keep-all to write them as labels"
                )
            if file.units_per_pawn != self.units_per_pawn:
                rescale(records, self.units_per_pawn / file.units_per_pawn)
            yield self._fitting(file, records), share

    def _fitting(self, file: DataFile, records: np.ndarray) -> np.ndarray:
        for find, lacking, forced in self.target.writer.gaps:
            if (self.settings.keep_all and forced) or (self.settings.relabel and lacking == "no score"):
                continue
            if not len(records) or not (unfit := find(records)).any():
                continue
            if not (self.settings.filter or self.settings.keep_all):
                keeping = f", --keep-all to write them with {forced}, or write .txt" if forced else ""
                raise UserError(
                    f"{file.path}: some positions have {lacking}, which {self.target.format} can't hold; pass --filter "
                    f"to drop them{keeping}"
                )
            self.dropped[lacking] += int(unfit.sum())
            records = take_records(records, ~unfit)
        return records
