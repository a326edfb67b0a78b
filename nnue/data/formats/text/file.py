"""A text file, packed or not: cut into whole lines or games, and parsed on threads."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np

from nnue.board.position import FLAWS, SOUND
from nnue.board.record import RECORD
from nnue.data.cache import cache_folder, cached
from nnue.data.compression import read_blocks
from nnue.data.config import STOCKFISH_PAWN, SourceConfig
from nnue.data.damage import OTHER_VARIANT, PROBLEMS, TOO_LONG, Damage
from nnue.data.formats.base import Blocks, DataFile, RangeFile
from nnue.data.formats.fixed import PARSED, FixedFile
from nnue.data.formats.text.dialect import LEAST_UNITS, Dialect
from nnue.data.formats.text.lines import parse_lines
from nnue.data.formats.text.pgn import parse_pgn
from nnue.data.formats.text.plain import parse_plain
from nnue.data.formats.text.scan import MOST_BYTES, Parsed
from nnue.data.formats.text.views import settle_views
from nnue.threads import in_order

_BLOCK_BYTES = 2 << 20
_LEAST_RECORD_BYTES = 8
_TYPOGRAPHY = {
    "\ufeff": "",
    "\u200b": "",
    "\xa0": " ",
    "\u2212": "-",
    "\u2013": "-",
    "\xbd": "1/2",
    "\u201c": '"',
    "\u201d": '"',
}


class _Kind(NamedTuple):
    parse: Callable[..., Parsed]
    unit: str
    boundary: re.Pattern[bytes]
    """Ends where the text can be cut."""


_BEFORE_TAGS = rb'[^\]\s][ \t\r]{0,99}\n\s{0,99}(?=\[[A-Za-z]\w{0,90} +")'
_BEFORE_MOVES = rb"(1-0|0-1|-1/2|\*)[ \t\r]{0,99}\n\s{0,99}(?=1\.)"  # of a game with no tags
_LINES = _Kind(parse_lines, "line", re.compile(rb"\n"))
_KINDS = {
    "sf": _Kind(parse_plain, "record", re.compile(rb"\n[ \t]{0,9}[eE][ \t\r]{0,9}\n")),
    "pgn": _Kind(parse_pgn, "game", re.compile(_BEFORE_TAGS + b"|" + _BEFORE_MOVES)),
}


class _Piece(NamedTuple):
    text: bytes
    offset: int
    share: float
    too_long: bool = False
    """If so, it is the start of a line or game that is beyond the limit."""


class _Result(NamedTuple):
    piece: _Piece
    records: np.ndarray
    lines: int
    first: Parsed | None  # damage
    places: int
    lost: int
    left_out: Counter[str]


def cleaned(text: bytes) -> bytes:
    """Without byte-order marks, old Macs' line ends, and what word processors make of spaces, dashes and quotes."""
    if b"\n" not in text:
        text = text.replace(b"\r", b"\n")
    for typographic, plain in () if text.isascii() else _TYPOGRAPHY.items():
        text = text.replace(typographic.encode(), plain.encode())
    return text


class TextFile(DataFile):
    def __init__(self, damage: Damage, dialect: Dialect, sample: bytes, source: SourceConfig) -> None:
        super().__init__(damage)
        self.format, self._kind = dialect.format, _KINDS.get(dialect.format.split("-")[0], _LINES)
        self._dialect, self._old_line_ends = dialect, b"\n" not in sample
        body = _Piece(cleaned(sample).split(b"\n", dialect.title_lines)[-1], 0, 0)
        self._dialect, self.notes = settle_views(
            dialect, source.view, lambda each: self._parse(body, each, True).records
        )
        if self.format == "sf-plain":
            self.units_per_pawn = STOCKFISH_PAWN
        if source.units_per_pawn:
            in_hundredths = source.units_per_pawn < LEAST_UNITS
            self.units_per_pawn = source.units_per_pawn * (100 if in_hundredths else 1)

    def read_all(self, threads: int) -> Blocks:
        line = 1 + self._dialect.title_lines
        self.left_out.clear()
        with closing(
            in_order(lambda piece: self._parse(piece, self._dialect.reading), self._pieces(), threads)
        ) as results:
            for piece, records, lines, first, places, lost, left_out in results:
                if first:
                    self.damage.report(self._explain(piece.text, line, first), piece.offset, lost, places)
                line, self.left_out = line + lines, self.left_out + left_out
                yield records, piece.share

    def in_ranges(self, cache: str, threads: int) -> RangeFile:
        def findings() -> dict[str, int]:
            return {"places": self.damage.places, "size": self.damage.size, **self.left_out}

        blocks = ((records.data, share) for records, share in self.read_all(threads))
        stored, found = cached(self.path, cache_folder(cache), (self._dialect, self.damage.skip), blocks, findings)
        places, size = found.pop("places"), found.pop("size")
        if places and not self.damage.places:
            self.damage.report(f"it is damaged in {places:,} place(s)", 0, size, places)
        file = FixedFile(stored, self.damage, self.format, PARSED)
        file.units_per_pawn, file.notes, file.left_out = self.units_per_pawn, self.notes, Counter(found)
        return file

    def _last_boundary(self, text: bytes) -> int:
        for size in (1 << 12, 1 << 16, len(text)):
            if ends := [found.end() for found in self._kind.boundary.finditer(text, max(len(text) - size, 0))]:
                return ends[-1]
        return 0

    def _pieces(self) -> Iterator[_Piece]:
        rest, offset, titles, dropping = b"", 0, self._dialect.title_lines, False
        for block, share in read_blocks(self.path, _BLOCK_BYTES, self.damage):
            text = rest + (block.replace(b"\r", b"\n") if self._old_line_ends else block)
            if titles:
                text, titles = text.split(b"\n", titles)[-1], 0
            if dropping:  # the rest of what was too long
                found = self._kind.boundary.search(text)
                text, dropping = text[found.end() :] if found else b"", not found
            cut = self._last_boundary(text)
            yield _Piece(text[:cut], offset, share)
            rest, offset = text[cut:], offset + cut + 1
            if len(rest) > MOST_BYTES:
                yield _Piece(rest, offset, share, too_long=True)
                rest, offset, dropping = b"", offset + len(rest), True
        yield _Piece(rest, offset, 1)

    def _parse(self, piece: _Piece, reading: Any, lenient: bool = False) -> _Result:
        piece, left_out = piece._replace(text=cleaned(piece.text)), Counter[str]()
        data, records = (
            np.frombuffer(piece.text, np.uint8),
            np.empty(len(piece.text) // _LEAST_RECORD_BYTES + 1, RECORD),
        )
        lines = int(np.count_nonzero(data == ord("\n")))
        if piece.too_long:
            return _Result(piece, records[:0], lines, Parsed(0, TOO_LONG, 0, 0, len(data)), 1, len(data), left_out)
        count, at, first, places, lost = 0, 0, None, 0, 0
        while at < len(data) and (not first or self.damage.skip or lenient):
            found = self._kind.parse(data, at, reading, records[count:])
            count, at = count + found.count, found.end
            if found.problem == OTHER_VARIANT:
                left_out["games of other variants"] += 1
            elif found.problem in FLAWS and self.format == "lichess-jsonl":  # set up on an analysis board
                left_out["impossible positions"] += 1
            elif found.problem != SOUND and not self._is_header(piece.text[found.start : at]):
                first, places, lost = first or found, places + 1, lost + at - found.start
        return _Result(piece, records[:count], lines, first, places, lost, left_out)

    def _is_header(self, line: bytes) -> bool:
        """As there are several in files that were joined."""
        return line.strip().decode(errors="replace") == self._dialect.header

    def _explain(self, text: bytes, line: int, found: Parsed) -> str:
        unit, start = self._kind.unit, text.rfind(b"\n", 0, found.place) + 1
        shown = text[max(start, found.place - 20) :][:120].partition(b"\n")[0].strip().decode(errors="replace")
        limit = f" of {MOST_BYTES:,} bytes" * (found.problem == TOO_LONG)
        line += text.count(b"\n", 0, found.place)
        return f"line {line}: the {unit} {PROBLEMS[found.problem]}{limit}: {shown!r}"
