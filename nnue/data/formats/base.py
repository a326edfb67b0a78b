"""What every open data file offers. Its records hold scores as stored, but for the side to move."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Generator, Iterator
from pathlib import Path

import numpy as np

from nnue.board.record import RECORD, copy_records
from nnue.data.config import CENTIPAWNS
from nnue.data.damage import Damage
from nnue.errors import UserError
from nnue.threads import chained

RANGE_BYTES = 1 << 20
BLOCK_RECORDS = 1 << 20

Blocks = Generator[tuple[np.ndarray, float], None, None]
"""Records, each array with the share of the file that has been read."""


class DataFile(ABC):
    format: str
    units_per_pawn: float = CENTIPAWNS
    """The format's default, until a source says otherwise."""

    def __init__(self, damage: Damage) -> None:
        self.path = damage.path
        self.damage = damage
        self.notes: list[str] = []
        """What was decided from its content, for the user to see."""
        self.left_out = Counter[str]()
        """What it holds that is no damage, but can't be trained on."""

    @abstractmethod
    def read_all(self, threads: int) -> Blocks:
        """In the file's order."""

    @abstractmethod
    def in_ranges(self, cache: str, threads: int) -> "RangeFile":
        """Ready for reading in any order."""


class RangeFile(DataFile):
    """A byte range stands for the records, games or chunks that start in it."""

    def __init__(self, stored: Path, damage: Damage) -> None:
        """`stored` has the bytes: the file itself, or what was made from it."""
        super().__init__(damage)
        self.stored = stored
        self.size = stored.stat().st_size

    @abstractmethod
    def blocks(self, start: int, stop: int, records: np.ndarray, games: np.ndarray) -> Iterator[int]:
        """Decode a range into the two buffers, yielding the number of records whenever they are full and at the end."""

    def in_ranges(self, cache: str, threads: int) -> "RangeFile":
        return self

    def read_all(self, threads: int) -> Blocks:
        def read(start: int) -> Iterator[tuple[np.ndarray, float]]:
            records, share = np.empty(BLOCK_RECORDS, RECORD), min((start + RANGE_BYTES) / self.size, 1)
            for count in self.blocks(start, start + RANGE_BYTES, records, np.empty(BLOCK_RECORDS, np.uint32)):
                yield copy_records(records[:count]), share

        return chained(map(read, range(0, self.size, RANGE_BYTES)), threads)

    def read(self, offset: int, size: int) -> bytes:
        """Up to the file's end."""
        with self.stored.open("rb", buffering=0) as file:
            file.seek(offset)
            data = file.read(size)
        if len(data) < min(size, self.size - offset):
            raise UserError(f"{self.path}: the file became shorter while it was being read")
        return data[: max(self.size - offset, 0)]
