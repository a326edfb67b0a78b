"""Reading any byte range of a binpack file, without an index and without reading what comes before it."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from nnue.board.position import SOUND
from nnue.board.record import RECORD
from nnue.data.config import STOCKFISH_PAWN
from nnue.data.damage import CUT_OFF, PROBLEMS, Damage
from nnue.data.formats.base import RangeFile
from nnue.data.formats.binpack.chain import HEADER_BYTES, MAGIC, MOST_CHAIN_BYTES, STEM_BYTES
from nnue.data.formats.binpack.decode import SLACK_BYTES, decode_chains

MOST_CHUNK_BYTES = 100 << 20
_READ_BYTES = 2 << 20  # a larger chunk is decoded in parts, so that memory doesn't depend on the file


def _padded(data: bytes) -> np.ndarray:
    return np.frombuffer(data + bytes(SLACK_BYTES), np.uint8)


class BinpackFile(RangeFile):
    """Opening checks the first and last chunk, so a cut-off file is refused at once. Each chunk that is read checks
    the header after it, so a pass over all ranges can't step over damage. The buffers must hold 65,536 records.
    """

    format = "binpack"
    units_per_pawn = STOCKFISH_PAWN

    def __init__(self, stored: Path, damage: Damage) -> None:
        super().__init__(stored, damage)
        if not damage.skip:
            self._bounds(0)
            self._check_tail()

    def blocks(self, start: int, stop: int, records: np.ndarray, games: np.ndarray) -> Iterator[int]:
        count, chunk = 0, self._find_chunk(start, stop) if start else 0
        while chunk < min(stop, self.size):
            at, (end, chunk) = chunk + HEADER_BYTES, self._bounds(chunk)
            while at < end:
                added, at, full = self._decode_part(at, end, records[count:], games[count:])
                count += added
                if full:
                    yield count
                    count = 0
        yield count

    def _decode_part(self, at: int, chunk_end: int, records: np.ndarray, games: np.ndarray) -> tuple[int, int, bool]:
        """Decode chains from byte `at` on. Returns their records' number, their end, and whether room ran out."""
        size = min(chunk_end - at, _READ_BYTES + MOST_CHAIN_BYTES)
        stop = size if at + size == chunk_end else _READ_BYTES
        count, end, damage = decode_chains(_padded(self.read(at, size)), 0, stop, size, records, games)
        if damage == SOUND:
            return count, at + end, end < stop
        problem = "runs past the end of its chunk" if damage == CUT_OFF else PROBLEMS[damage]
        self.damage.report(
            f"the file is damaged: the game at byte {at + end} {problem}", chunk_end, chunk_end - at - end
        )
        return count, chunk_end, False

    def _chunk_end(self, chunk: int) -> tuple[int, str]:
        """Where a chunk claims to end, and what is wrong unless a header or the file's end is there."""
        size = int.from_bytes(self.read(chunk + len(MAGIC), 4), "little")
        end = chunk + HEADER_BYTES + size
        if size > MOST_CHUNK_BYTES:
            claim = f"claims {size} bytes, and the limit is {MOST_CHUNK_BYTES}"
            return end, f"the file is damaged: the chunk at byte {chunk} {claim}"
        if end > self.size:
            needs = f"needs {end - chunk} bytes and {self.size - chunk} remain"
            return end, f"the file is cut off: the chunk at byte {chunk} {needs}; is the download complete?"
        if end < self.size and self.read(end, len(MAGIC)) != MAGIC:
            return end, f"the file is damaged or cut off: no chunk header (BINP) at byte {end}"
        return end, ""

    def _bounds(self, chunk: int) -> tuple[int, int]:
        """Where a chunk's chains end, and where the next chunk starts. The two differ only past damage."""
        end, problem = self._chunk_end(chunk)
        if not problem and end < self.size and not self._is_chunk(end):  # no range would find it
            problem = self._chunk_end(end)[1]
        if not problem:
            return end, end
        self.damage.report(problem, min(end, self.size), 0)
        following = self.size
        for start in range(chunk + HEADER_BYTES, self.size, _READ_BYTES):
            if (found := self._find_chunk(start, start + _READ_BYTES)) < start + _READ_BYTES:
                following = found
                break
        if end < following:
            self.damage.report(problem, end, following - end)
        return min(end, following), following

    def _find_chunk(self, start: int, stop: int) -> int:
        """The first chunk that starts in the range, or `stop`."""
        data = self.read(start, stop - start + len(MAGIC) - 1)
        found = data.find(MAGIC)
        while found >= 0 and not self._is_chunk(start + found):
            found = data.find(MAGIC, found + 1)
        return start + found if found >= 0 else stop

    def _is_chunk(self, offset: int) -> bool:
        """Tell a header from the `BINP` that a bit string holds by chance, about once in 4 GB.

        A header leads to another one, or has a sound stem after it. Either sign is enough, so that damage to the other
        is reported when the chunk is read.
        """
        if not self._chunk_end(offset)[1]:
            return True
        stem = self.read(offset + HEADER_BYTES, STEM_BYTES)
        return decode_chains(_padded(stem), 0, 1, len(stem), np.empty(0, RECORD), np.empty(0, np.uint32))[2] == SOUND

    def _check_tail(self) -> None:
        """Follow the last chunks to the end of the file."""
        for stop in range(self.size, max(0, self.size - MOST_CHUNK_BYTES - _READ_BYTES), -_READ_BYTES):
            chunk = self._find_chunk(stop - _READ_BYTES, stop) if stop > _READ_BYTES else 0
            if chunk < stop:
                while chunk < self.size:
                    chunk = self._bounds(chunk)[1]
                return
        problem = f"no chunk starts in its last {MOST_CHUNK_BYTES} bytes; is the download complete?"
        self.damage.report(f"the file is damaged: {problem}", self.size, 0)
