"""The files of a run, cut into byte ranges that are decoded on threads."""

import glob
import hashlib
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, cycle
from pathlib import Path
from typing import NamedTuple

import numpy as np

from nnue.board.record import RECORD
from nnue.data.config import DataConfig
from nnue.data.filters import Filters, select
from nnue.data.formats.binpack.reader import BinpackFile
from nnue.data.shuffle import derive_key, shuffled_range
from nnue.errors import UserError
from nnue.files import SHIPPED
from nnue.threads import usable_cores

RANGE_BYTES = 1 << 20
BLOCK_RECORDS = 1 << 20
SHIPPED_PREFIX = "shipped:"
SAMPLE = SHIPPED_PREFIX + "sample.binpack"
_SAMPLED_RECORDS = 1 << 17
_MOST_DEFAULT_THREADS = 12
_FINGERPRINT_BYTES = 4096


def _binpacks_in(folder: Path) -> list[Path]:
    """At any depth. Hidden files are left out: macOS puts a `._` twin beside each file on a foreign disk."""
    return sorted(path for path in folder.rglob("[!.]*") if path.suffix.lower() == ".binpack" and path.is_file())


def find_files(names: Iterable[str]) -> list[Path]:
    """The files that a list of files, folders and globs names, in a fixed order."""
    files = []
    for name in names:
        if name.startswith(SHIPPED_PREFIX):
            name = str(SHIPPED / "data" / name.removeprefix(SHIPPED_PREFIX))
        path = Path(name).expanduser()
        matches = [path] if name and path.exists() else sorted(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
        if not name or not matches:
            raise UserError(f"data.train: {name!r}: no such file or folder")
        for match in matches:
            inside = _binpacks_in(match) if match.is_dir() else [match]
            if not inside:
                raise UserError(f"data.train: {match}: the folder holds no .binpack file")
            files += inside
    if not files:
        raise UserError("data.train names no file; pass --data.train '[games.binpack]'")
    return files


def sample_positions(count: int) -> np.ndarray:
    """Records spread evenly over the first games of the sample that ships with the package."""
    file = BinpackFile(find_files([SAMPLE])[0])
    records, games = np.empty(_SAMPLED_RECORDS, RECORD), np.empty(_SAMPLED_RECORDS, np.uint32)
    decoded = next(file.blocks(0, file.size, records, games))
    return records[np.arange(count) * decoded // count]


class Block(NamedTuple):
    """Filtered records of one range: nearly always all of them."""

    epoch: int
    rank: int  # the range's place in its epoch's order
    part: int  # counts the blocks of a range
    records: np.ndarray  # valid until the next block is asked for
    counts: np.ndarray  # by `FATES`


class Sources:
    """Every range of every file. An epoch reads each once, in a seeded order, so files mix by their size."""

    def __init__(self, config: DataConfig) -> None:
        self.config = config
        self.files = [BinpackFile(path) for path in find_files(config.train)]
        self.threads = config.threads or min(usable_cores(), _MOST_DEFAULT_THREADS)
        self._first_ranges = np.cumsum([0, *(-(-file.size // RANGE_BYTES) for file in self.files)])
        self.ranges = int(self._first_ranges[-1])

    def fingerprints(self) -> list[str]:
        """Each file's size and a hash of its end: enough to notice that it was replaced."""
        prints = []
        for file in self.files:
            with file.path.open("rb") as opened:
                opened.seek(max(0, file.size - _FINGERPRINT_BYTES))
                prints.append(f"{file.size} {hashlib.sha256(opened.read(_FINGERPRINT_BYTES)).hexdigest()[:16]}")
        return prints

    def blocks(
        self, seed: int, epochs: Iterable[int], first_rank: int, filters: Filters, fate: int
    ) -> Generator[Block, None, None]:
        """The records that meet `fate`, range after range. Threads work ahead, but the order is fixed."""

        def read(epoch: int, rank: int, number: int, records: np.ndarray, games: np.ndarray) -> Iterator[Block]:
            file = np.searchsorted(self._first_ranges, number, side="right") - 1
            start = (number - int(self._first_ranges[file])) * RANGE_BYTES
            for part, count in enumerate(self.files[file].blocks(start, start + RANGE_BYTES, records, games)):
                key = derive_key("skip", seed, epoch, number, part)
                selected = select(records[:count], games, filters, key, fate)
                yield Block(epoch, rank, part, *selected)

        def begin(blocks: Iterator[Block]) -> Iterator[Block]:
            return chain([next(blocks)], blocks)

        buffers = [
            (np.empty(BLOCK_RECORDS, RECORD), np.empty(BLOCK_RECORDS, np.uint32)) for _ in range(self.threads + 1)
        ]
        begun: deque[Future[Iterator[Block]]] = deque()
        with ThreadPoolExecutor(self.threads, thread_name_prefix="nnue-decode") as pool:
            for task, buffer in zip(self._order(seed, epochs, first_rank), cycle(buffers)):
                begun.append(pool.submit(begin, read(*task, *buffer)))
                if len(begun) == len(buffers):
                    yield from begun.popleft().result()
            while begun:
                yield from begun.popleft().result()

    def _order(self, seed: int, epochs: Iterable[int], first_rank: int) -> Iterator[tuple[int, int, int]]:
        for epoch in epochs:
            order = shuffled_range(self.ranges, derive_key("ranges", seed, epoch))
            for rank in range(first_rank, self.ranges):
                yield epoch, rank, int(order[rank])
            first_rank = 0
