"""The formats with one position a line."""

import numpy as np
from numba.extending import overload

from nnue.board.position import SOUND
from nnue.data.damage import TOO_LONG
from nnue.data.formats.text.columns import Columns, read_row
from nnue.data.formats.text.epd import Epd, read_epd
from nnue.data.formats.text.jsonl import Json, read_json
from nnue.data.formats.text.scan import MOST_BYTES, NEWLINE, SPACE, Parsed, byte, find
from nnue.jit import Function, inline, jit_bare

_READERS = {Columns: read_row, Epd: read_epd, Json: read_json}


def _read_line(data: np.ndarray, at: int, stop: int, dialect: Columns | Epd | Json, record: np.void) -> int:
    """Fills the record, and returns `SOUND` or the line's problem."""
    return _READERS[type(dialect)](data, at, stop, dialect, record)


@overload(_read_line)
def _choose_reader(data, at, stop, dialect, record) -> Function:  # type: ignore[no-untyped-def]
    """By the dialect's type, so that only the reader that a file needs is compiled."""
    reader = _READERS[dialect.instance_class]
    return lambda data, at, stop, dialect, record: reader(data, at, stop, dialect, record)


@inline
def _is_empty(data: np.ndarray, at: int, stop: int) -> bool:
    """Whether a line is a comment, or has nothing but separators."""
    while at < stop and (data[at] <= SPACE or data[at] in (byte(","), byte(";"), byte("|"), byte('"'))):
        at += 1
    return at == stop or data[at] == byte("#")


@jit_bare
def parse_lines(data: np.ndarray, at: int, dialect: Columns | Epd | Json, records: np.ndarray) -> Parsed:
    count = 0
    while at < len(data):
        end = find(data, at, len(data), NEWLINE)
        if not _is_empty(data, at, end):
            problem = TOO_LONG if end - at > MOST_BYTES else _read_line(data, at, end, dialect, records[count])
            if problem != SOUND:
                return Parsed(count, problem, at, at, end)
            count += 1
        at = end + 1
    return Parsed(count, SOUND, at, at, len(data))
