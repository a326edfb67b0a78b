"""Records to a binpack file."""

from typing import BinaryIO

import numpy as np

from nnue.board.bits import ONE, as_int, bit, bit_at, count_below, lowest_square, popcount
from nnue.board.position import KING, Position, men, move_parts, occupied, piece_type, play
from nnue.board.record import result_of, unpack
from nnue.data.formats.binpack.chain import (
    BLACK_KING_TO_MOVE,
    MAGIC,
    MOST_CHAIN_BYTES,
    MOST_FOLLOWERS,
    MOST_PLY,
    PUSHED_PAWN,
    STEM_BYTES,
    WHITE_CASTLING_ROOK,
    can_be_played,
    count_choices,
    index_bits,
    move_choices,
    move_index,
    to_zigzag,
    wrap_int16,
)
from nnue.jit import inline, jit

CHUNK_BYTES = 1 << 20
"""A chunk is closed at the first end of a chain from here on, as Stockfish does."""


@inline
def _put_bits(data: np.ndarray, cursor: int, value: int, width: int) -> int:
    """Write into zeroed `data`, most significant bit first, and return the new cursor."""
    for place in range(width):
        data[cursor + place >> 3] |= (value >> width - 1 - place & 1) << 7 - (cursor + place & 7)
    return cursor + width


@inline
def _put_stem(data: np.ndarray, at: int, record: np.void) -> None:
    position = unpack(record)
    squares = occupied(position)
    _put_bits(data, 8 * at, as_int(squares), 64)
    for man in range(popcount(squares)):
        square = lowest_square(squares)
        squares &= squares - ONE
        piece, colour = piece_type(position, square), bit_at(position.black, square)
        code = 2 * (piece - 1) + colour
        if position.en_passant == bit(square ^ 8):
            code = PUSHED_PAWN
        elif position.castling & bit(square):
            code = WHITE_CASTLING_ROOK + colour
        elif piece == KING and colour & position.turn:
            code = BLACK_KING_TO_MOVE
        data[at + 8 + (man >> 1)] |= code << 4 * (man & 1)
    fields = as_int(record["move"]) << 48 | to_zigzag(as_int(record["score"])) << 32
    fields |= to_zigzag(result_of(record)) << 30 | min(as_int(record["ply"]), MOST_PLY) << 16 | record["clock"]
    _put_bits(data, 8 * (at + 24), fields, 64)


@inline
def _listed_index(position: Position, move: int) -> int:
    return move_index(position, move_choices(position, move_parts(move)[1]), move)


@inline
def _follows(previous: np.void, record: np.void) -> bool:
    """Whether a reader would arrive at `record` by playing the previous one's move."""
    before, move, position = unpack(previous), as_int(previous["move"]), unpack(record)
    if record["ply"] != previous["ply"] + 1 or result_of(record) != -result_of(previous):
        return False
    if _listed_index(before, move) < 0 or _listed_index(position, as_int(record["move"])) < 0:
        return False
    return can_be_played(before, move) and play(before, move) == position


@inline
def _put_follower(data: np.ndarray, cursor: int, previous: np.void, record: np.void) -> int:
    position, move = unpack(record), as_int(record["move"])
    origin, ours = move_parts(move)[1], men(position, position.turn)
    choices = move_choices(position, origin)
    cursor = _put_bits(data, cursor, count_below(ours, origin), index_bits(popcount(ours)))
    cursor = _put_bits(data, cursor, move_index(position, choices, move), index_bits(count_choices(choices)))
    zigzag = to_zigzag(wrap_int16(as_int(record["score"]) + previous["score"]))
    while zigzag > 15:
        cursor = _put_bits(data, cursor, 16 | zigzag & 15, 5)
        zigzag >>= 4
    return _put_bits(data, cursor, zigzag, 5)


@jit
def _encode_chains(records: np.ndarray, data: np.ndarray, at: int, stop: int) -> tuple[int, int]:
    """Add chains to `data` from `at` until `stop` is reached. Returns the records taken and the new end."""
    index = 0
    while index < len(records) and at < stop:
        _put_stem(data, at, records[index])
        cursor, followers = 8 * (at + STEM_BYTES), 0
        index += 1
        while index < len(records) and followers < MOST_FOLLOWERS and _follows(records[index - 1], records[index]):
            cursor = _put_follower(data, cursor, records[index - 1], records[index])
            index, followers = index + 1, followers + 1
        _put_bits(data, 8 * (at + 32), followers, 16)
        at = cursor + 7 >> 3
    return index, at


class BinpackWriter:
    """Writes records in order, chaining those that follow from each other. Call `flush` at the end."""

    def __init__(self, file: BinaryIO, chunk_bytes: int = CHUNK_BYTES) -> None:
        self._file = file
        self._chunk_bytes = chunk_bytes
        self._data = np.zeros(chunk_bytes + MOST_CHAIN_BYTES, np.uint8)
        self._size = 0

    def write(self, records: np.ndarray) -> None:
        while len(records):
            taken, self._size = _encode_chains(records, self._data, self._size, self._chunk_bytes)
            records = records[taken:]
            if self._size >= self._chunk_bytes:
                self.flush()

    def flush(self) -> None:
        if self._size:
            self._file.write(MAGIC + self._size.to_bytes(4, "little") + self._data[: self._size].tobytes())
            self._data[: self._size] = 0
            self._size = 0
