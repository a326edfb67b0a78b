"""Reading any byte range of a binpack file, without an index and without reading what comes before it."""

from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np

from nnue.board.position import SOUND
from nnue.board.record import RECORD
from nnue.data.formats.binpack.chain import HEADER_BYTES, MAGIC, MOST_CHAIN_BYTES, STEM_BYTES
from nnue.data.formats.binpack.decode import DAMAGE, SLACK_BYTES, decode_chains
from nnue.errors import UserError
from nnue.files import look_alike

MOST_CHUNK_BYTES = 100 << 20
_READ_BYTES = 2 << 20  # a larger chunk is decoded in parts, so that memory doesn't depend on the file


def _read(file: BinaryIO, offset: int, size: int) -> bytes:
    file.seek(offset)
    return file.read(size)


class BinpackFile:
    """A binpack file. A byte range stands for the chunks whose headers start in it.

    Opening checks the first and last chunk, so a foreign or cut-off file is refused at once. Each chunk that is read
    checks the header after it, so a pass over all ranges can't step over damage.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.size = path.stat().st_size
        if not self.size:
            raise UserError(f"{path}: the file is empty; is the download complete?")
        with path.open("rb") as file:
            start = _read(file, 0, 64)
            if not start.startswith(MAGIC):
                cause = look_alike(start) or "it does not start with BINP"
                raise UserError(f"{path}: not a binpack file: {cause}")
            self._chunk_end(file, 0)
            self._check_tail(file)

    def blocks(self, start: int, stop: int, records: np.ndarray, games: np.ndarray) -> Iterator[int]:
        """Decode a range into the two buffers, yielding the number of records whenever they are full and at the end.

        The buffers must hold the longest chain, 65,536 records.
        """
        count = 0
        with self.path.open("rb") as file:
            chunk = self._find_chunk(file, start, stop)
            while chunk < min(stop, self.size):
                at, chunk = chunk + HEADER_BYTES, self._chunk_end(file, chunk)
                while at < chunk:
                    added, at, full = self._decode_part(file, at, chunk, records[count:], games[count:])
                    count += added
                    if full:
                        yield count
                        count = 0
        yield count

    def _decode_part(
        self, file: BinaryIO, at: int, chunk_end: int, records: np.ndarray, games: np.ndarray
    ) -> tuple[int, int, bool]:
        """Decode chains from byte `at` on. Returns their records' number, their end, and whether room ran out."""
        size = min(chunk_end - at, _READ_BYTES + MOST_CHAIN_BYTES)
        stop = size if at + size == chunk_end else _READ_BYTES
        data = _read(file, at, size)
        if len(data) < size:
            raise UserError(f"{self.path}: the file became shorter while it was being read")
        padded = np.frombuffer(data + bytes(SLACK_BYTES), np.uint8)
        count, end, damage = decode_chains(padded, 0, stop, size, records, games)
        if damage != SOUND:
            raise UserError(f"{self.path}: the file is damaged: the game at byte {at + end} {DAMAGE[damage]}")
        return count, at + end, end < stop

    def _chunk_end(self, file: BinaryIO, chunk: int) -> int:
        """Where the chunk at this offset ends. That must be at another header or at the end of the file."""
        size = int.from_bytes(_read(file, chunk + len(MAGIC), 4), "little")
        end = chunk + HEADER_BYTES + size
        if size > MOST_CHUNK_BYTES:
            raise UserError(
                f"{self.path}: the file is damaged: the chunk at byte {chunk} claims {size} bytes, "
                f"and the limit is {MOST_CHUNK_BYTES}"
            )
        if end > self.size:
            raise UserError(
                f"{self.path}: the file is cut off: the chunk at byte {chunk} needs {end - chunk} bytes "
                f"and {self.size - chunk} remain; is the download complete?"
            )
        if end < self.size and _read(file, end, len(MAGIC)) != MAGIC:
            raise UserError(f"{self.path}: the file is damaged or cut off: no chunk header (BINP) at byte {end}")
        return end

    def _find_chunk(self, file: BinaryIO, start: int, stop: int) -> int:
        """The first chunk that starts in the range, or `stop`."""
        if start == 0:
            return 0
        data = _read(file, start, stop - start + len(MAGIC) - 1)
        found = data.find(MAGIC)
        while found >= 0 and not self._is_chunk(file, start + found):
            found = data.find(MAGIC, found + 1)
        return start + found if found >= 0 else stop

    def _is_chunk(self, file: BinaryIO, offset: int) -> bool:
        """Tell a header from the `BINP` that a bit string holds by chance, about once in 4 GB.

        A header leads to another one, or has a sound stem after it. Either sign is enough, so that damage to the other
        is reported when the chunk is read.
        """
        try:
            self._chunk_end(file, offset)
        except UserError:
            stem = _read(file, offset + HEADER_BYTES, STEM_BYTES)
            padded = np.frombuffer(stem + bytes(SLACK_BYTES), np.uint8)
            return decode_chains(padded, 0, 1, len(stem), np.empty(0, RECORD), np.empty(0, np.uint32))[2] == SOUND
        return True

    def _check_tail(self, file: BinaryIO) -> None:
        """Follow the last chunks to the end of the file."""
        for stop in range(self.size, max(0, self.size - MOST_CHUNK_BYTES - _READ_BYTES), -_READ_BYTES):
            chunk = self._find_chunk(file, max(0, stop - _READ_BYTES), stop)
            if chunk < stop:
                while chunk < self.size:
                    chunk = self._chunk_end(file, chunk)
                return
        raise UserError(
            f"{self.path}: the file is damaged: no chunk starts in its last {MOST_CHUNK_BYTES} bytes; "
            "is the download complete?"
        )
