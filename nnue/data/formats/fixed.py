"""Files whose records all have one size."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from nnue.board.position import SOUND, flaw
from nnue.board.record import RECORD, unpack
from nnue.data.config import CENTIPAWNS, STOCKFISH_PAWN
from nnue.data.damage import PROBLEMS, Damage
from nnue.data.formats import nibbles, stockfish_bin
from nnue.data.formats.base import RangeFile
from nnue.data.formats.bulletformat import read_bullet
from nnue.data.formats.marlinformat import read_marlin
from nnue.data.formats.stockfish_bin import read_bin
from nnue.data.games import hash_games
from nnue.jit import jit_bare


class Fixed(NamedTuple):
    code: int
    size: int
    units_per_pawn: int


_BULLET, _MARLIN, _BIN, _PARSED = range(4)
FIXED_FORMATS = {
    "bulletformat": Fixed(_BULLET, nibbles.RECORD_BYTES, CENTIPAWNS),
    "marlinformat": Fixed(_MARLIN, nibbles.RECORD_BYTES, CENTIPAWNS),
    "sf-bin": Fixed(_BIN, stockfish_bin.RECORD_BYTES, STOCKFISH_PAWN),
}
PARSED = Fixed(_PARSED, RECORD.itemsize, CENTIPAWNS)
"""Our own records, in the cache of a text file."""


@jit_bare
def _decode(data: np.ndarray, parsed: np.ndarray, code: int, size: int, records: np.ndarray) -> tuple[int, int, int]:
    """Returns the number of sound records, and the offset and damage of the first other one.

    `parsed` is `data` as our own records.
    """
    count, first, first_damage = 0, 0, SOUND
    for at in range(0, len(data) - size + 1, size):
        record = records[np.uint64(count)]
        if code == _BULLET:
            damage = read_bullet(data, at, record)
        elif code == _MARLIN:
            damage = read_marlin(data, at, record)
        elif code == _BIN:
            damage = read_bin(data, at, record)
        else:
            records[np.uint64(count)] = parsed[np.uint64(at // size)]
            damage = flaw(unpack(record))
        if damage != SOUND and first_damage == SOUND:
            first, first_damage = at, damage
        count += damage == SOUND
    return count, first, first_damage


def _decode_bytes(data: bytes, kind: Fixed, records: np.ndarray) -> tuple[int, int, int]:
    assert len(data) // kind.size <= len(records)
    parsed = np.frombuffer(data, RECORD, len(data) // RECORD.itemsize)
    return _decode(np.frombuffer(data, np.uint8), parsed, kind.code, kind.size, records)


def sound_share(sample: bytes, kind: Fixed) -> float:
    records = np.empty(len(sample) // kind.size, RECORD)
    return _decode_bytes(sample, kind, records)[0] / max(len(records), 1)


class FixedFile(RangeFile):
    def __init__(self, stored: Path, damage: Damage, name: str, kind: Fixed) -> None:
        super().__init__(stored, damage)
        self.format, self.units_per_pawn, self._kind = name, kind.units_per_pawn, kind
        if left := self.size % kind.size:
            problem = f"the file is cut off: the record at byte {self.size - left} has {left} of its {kind.size} bytes"
            damage.report(f"{problem}; is the download complete?", self.size - left, left)
        if self.size and not damage.skip:  # a download may have set aside its room, as zeros
            next(self.blocks(self.size - kind.size, self.size, np.empty(1, RECORD), np.empty(1, np.uint32)))

    def blocks(self, start: int, stop: int, records: np.ndarray, games: np.ndarray) -> Iterator[int]:
        size = self._kind.size
        start, stop = start + -start % size, stop + -stop % size
        data = self.read(start, stop - start)
        count, first, damage = _decode_bytes(data, self._kind, records)
        if damage != SOUND:
            problem, lost = f"the record at byte {start + first} {PROBLEMS[damage]}", len(data) // size - count
            self.damage.report(f"the file is damaged: {problem}", start + first, lost * size, lost)
        hash_games(records[:count], games)
        yield count
