"""From data files to another: in order and whole, unless the user asks for less."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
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
from nnue.data.target import NO_SCORE_GAP, Target
from nnue.errors import UserError
from nnue.threads import ahead, in_order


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
        self._numbers = {file: number for number, file in enumerate(files)}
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
        settings, filler = self.settings, Filler()
        prepared = in_order(partial(self._prepare, file), enumerate(file.read_all(threads)), threads)
        for records, share, dropped in prepared:
            self.dropped += dropped
            if not (self.target.writer.holds_moves or settings.keep_all or settings.relabel):
                filler.add(records)
            if filler.cause:
                raise UserError(
                    f"{file.path}: {filler.cause}, and {self.target.format} has no moves to reveal that by; pass "
                    "--filter to drop them, or --keep-all to write them as labels"
                )
            yield records, share

    def _prepare(
        self, file: DataFile, block: tuple[int, tuple[np.ndarray, float]]
    ) -> tuple[np.ndarray, float, Counter[str]]:
        (number, (records, share)), settings, dropped = block, self.settings, Counter[str]()
        if self._filters is not None:
            key, games = (
                derive_key("convert", settings.seed, self._numbers[file], number),
                np.zeros(len(records), np.uint32),
            )
            records, counts = select(records, games, self._filters, key, KEPT, file.units_per_pawn)
            dropped.update(dict(zip(FATES[:KEPT], counts.tolist(), strict=False)))
        if file.units_per_pawn != self.units_per_pawn:
            rescale(records, self.units_per_pawn / file.units_per_pawn)
        for gap in self.target.writer.gaps:
            ignored = (settings.keep_all and gap.forced) or (settings.relabel and gap is NO_SCORE_GAP)
            if ignored or not len(records) or not (unfit := gap.find(records)).any():
                continue
            if not (settings.filter or settings.keep_all):
                keeping = f", --keep-all to write them with {gap.forced}, or write .txt" if gap.forced else ""
                raise UserError(
                    f"{file.path}: some positions have {gap.lacking}, which {self.target.format} can't hold; pass "
                    f"--filter to drop them{keeping}"
                )
            records, dropped[gap.lacking] = take_records(records, ~unfit), dropped[gap.lacking] + int(unfit.sum())
        return records, share, dropped
