"""Writing records to a file, or to several: all of them appear at the end, or none."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from nnue.board.record import NO_RESULT, UNSCORED
from nnue.data.compression import EXTENSIONS, compress
from nnue.data.config import CENTIPAWNS, STOCKFISH_PAWN
from nnue.data.formats.binpack.writer import encode_binpack
from nnue.data.formats.bulletformat import encode_bullet
from nnue.data.formats.text.writer import encode_text
from nnue.data.formats.viriformat import encode_viri, playable
from nnue.errors import UserError
from nnue.files import write_atomically
from nnue.threads import in_order


class Gap(NamedTuple):
    """Positions that a format can't hold as they are."""

    find: Callable[[np.ndarray], np.ndarray]
    lacking: str
    forced: str | None
    """What they are written with, if the user insists. None if they can't be."""


_NO_RESULT_GAP = Gap(lambda records: records["flags"] >> 1 & 3 == NO_RESULT + 1, "no result", "a draw")
NO_SCORE_GAP = Gap(lambda records: records["flags"] & UNSCORED != 0, "no score", "the score 32002")
_NO_MOVE_GAP = Gap(lambda records: ~playable(records), "no legal move", None)


class Writer(NamedTuple):
    encode: Callable[[np.ndarray], Any]
    """To bytes, which may follow any others."""
    extensions: tuple[str, ...]
    holds_moves: bool
    units_per_pawn: int
    gaps: tuple[Gap, ...] = ()


WRITERS = {
    "binpack": Writer(encode_binpack, (".binpack",), True, STOCKFISH_PAWN, (_NO_RESULT_GAP,)),
    "viriformat": Writer(
        encode_viri, (".vf", ".viri", ".viriformat"), True, CENTIPAWNS, (_NO_RESULT_GAP, _NO_MOVE_GAP)
    ),
    "bulletformat": Writer(
        encode_bullet, (".bf", ".bullet", ".data"), False, CENTIPAWNS, (_NO_RESULT_GAP, NO_SCORE_GAP)
    ),
    "text": Writer(encode_text, (".txt",), False, CENTIPAWNS),
}


class Target:
    def __init__(self, path: Path, name: str | None = None, split: int | None = None) -> None:
        """`name` is the format, where the extension doesn't say. `split` is the most positions in one file."""
        self._packing = path.suffix if path.suffix.lower() in EXTENSIONS else ""
        self._bare = path.with_suffix("") if self._packing else path
        named = (known for known, writer in WRITERS.items() if self._bare.suffix.lower() in writer.extensions)
        self.path, self.format, self.split = path, name or next(named, ""), split
        if not self.format:
            extensions = ", ".join(writer.extensions[0] for writer in WRITERS.values())
            raise UserError(f"{path}: the target must end in one of {extensions}, or be given a --format")
        if not path.parent.is_dir():
            raise UserError(f"{path}: there is no folder {path.parent}")
        self.writer = WRITERS[self.format]

    def part(self, number: int) -> Path:
        bare = self._bare
        return bare.with_name(f"{bare.stem}-{number:04}{bare.suffix}{self._packing}") if self.split else self.path

    def require_free(self, number: int = 0) -> None:
        if self.part(number).exists():
            raise UserError(f"{self.part(number)}: the file exists; choose another name")

    def write(self, blocks: Iterable[np.ndarray], threads: int, replace: bool = False) -> tuple[int, list[Path]]:
        """Returns the number of positions, and the files."""

        def encode(task: tuple[int, np.ndarray]) -> tuple[int, int, Any]:
            data = self.writer.encode(task[1])
            return task[0], len(task[1]), compress(bytes(data), self._packing.lower()) if self._packing else data

        positions, written = 0, list[Path]()
        with ExitStack() as stack, closing(in_order(encode, self._numbered(blocks), threads)) as encoded:
            for number, group in groupby(encoded, key=lambda each: each[0]):
                if not replace:
                    self.require_free(number)
                with write_atomically(self.part(number)) as file:
                    for _, count, data in group:
                        file.write(data)
                        positions += count
                written.append(self.part(number))
                stack.callback(written[-1].unlink)
            stack.pop_all()
        if not positions:
            raise UserError(f"{self.path}: not written, as no position is left for it")
        return positions, written

    def _numbered(self, blocks: Iterable[np.ndarray]) -> Iterator[tuple[int, np.ndarray]]:
        """Each with the number of its file."""
        done = 0
        for records in blocks:
            while len(records):
                number, room = (done // self.split, self.split - done % self.split) if self.split else (0, len(records))
                yield number, records[:room]
                done, records = done + len(records[:room]), records[room:]
