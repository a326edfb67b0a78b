"""The finished games of a generation that isn't: a line of settings, then each game's number, length and records."""

import json
import os
import struct
import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import filelock
import numpy as np

from nnue.board.record import RECORD, copy_records
from nnue.errors import UserError

_GAME = struct.Struct("<QII")  # number, records, checksum
_GAMES_BY_BLOCK = 2000
_SECONDS_BY_SYNC = 10


class Journal:
    def __init__(self, file: BinaryIO, path: Path, settings: dict[str, Any]) -> None:
        self._file, self._synced_at = file, time.monotonic()
        self.lengths: dict[int, int] = {}
        """By game."""
        self._offsets: dict[int, int] = {}
        file.seek(0)
        first = file.readline(1 << 20)
        self._load() if self._continues(first, path, settings) else self._begin(settings)

    def add(self, number: int, records: np.ndarray) -> None:
        offset = self._file.seek(0, os.SEEK_END) + _GAME.size
        self._file.write(_GAME.pack(number, len(records), zlib.crc32(records.data)) + records.tobytes())
        self._file.flush()
        self.lengths[number], self._offsets[number] = len(records), offset
        if time.monotonic() - self._synced_at > _SECONDS_BY_SYNC:
            os.fsync(self._file.fileno())
            self._synced_at = time.monotonic()

    def blocks(self, numbers: Iterable[int]) -> Iterator[np.ndarray]:
        games = []
        for number in numbers:
            self._file.seek(self._offsets[number])
            games.append(np.frombuffer(self._file.read(self.lengths[number] * RECORD.itemsize), RECORD))
            if len(games) == _GAMES_BY_BLOCK:
                yield copy_records(*games)
                games.clear()
        yield copy_records(*games)

    @staticmethod
    def _continues(first: bytes, path: Path, settings: dict[str, Any]) -> bool:
        if not first:
            return False
        try:
            saved = json.loads(first)
            changed = [key for key, value in json.loads(json.dumps(settings)).items() if saved[key] != value]
        except (ValueError, KeyError, TypeError) as error:
            raise UserError(f"{path}: not the games of an unfinished generation; move it away") from error
        if changed:
            differences = ", and ".join(f"{key.replace('_', '-')} was {saved[key]}" for key in changed)
            raise UserError(f"{path}: holds games for which {differences}; use the same, or choose another target")
        return True

    def _begin(self, settings: dict[str, Any]) -> None:
        self._file.write(json.dumps(settings).encode() + b"\n")
        self._file.flush()

    def _load(self) -> None:
        """A game that was being written when the process or the machine died is cut away."""
        end = self._file.tell()
        while len(head := self._file.read(_GAME.size)) == _GAME.size:
            number, length, checksum = _GAME.unpack(head)
            if not 0 < length < 1 << 16 or zlib.crc32(self._file.read(length * RECORD.itemsize)) != checksum:
                break
            self.lengths[number], self._offsets[number], end = length, end + _GAME.size, self._file.tell()
        self._file.truncate(end)


@contextmanager
def open_journal(path: Path, settings: dict[str, Any]) -> Iterator[Journal]:
    lock = filelock.FileLock(path.with_name(f".{path.name}.lock"))
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout as error:
        raise UserError(f"{path}: another process is writing it") from error
    try:
        with path.open("a+b") as file:
            yield Journal(file, path, settings)
    finally:
        lock.release()
        Path(lock.lock_file).unlink(missing_ok=True)
