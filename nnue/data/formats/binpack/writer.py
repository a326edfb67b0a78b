"""Records to a binpack file."""

import numpy as np

from nnue.board.bits import (
    EMPTY,
    ONE,
    as_int,
    bit,
    bit_at,
    count_below,
    lowest_square,
    only_if,
    popcount,
    store,
    swap_bytes,
)
from nnue.board.position import (
    CASTLING,
    KING,
    king_square,
    men,
    move_parts,
    occupied,
    piece_type,
    with_state,
)
from nnue.board.record import NO_RESULT, RECORD, pack, result_of, unpack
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
from nnue.data.games import follows
from nnue.jit import inline, jit

CHUNK_BYTES = 1 << 20
"""A chunk is closed at the first end of a chain from here on, as Stockfish does."""


_CORNERS = np.uint64(0x8100000000000081)


@inline
def _put_bits(data: np.ndarray, cursor: int, value: int, width: int) -> int:
    """Write up to 32 bits into zeroed `data`, most significant first, and return the new cursor."""
    aligned = value << 40 - width - (cursor & 7)
    for byte in range((cursor & 7) + width + 7 >> 3):
        data[np.uint64((cursor >> 3) + byte)] |= aligned >> 32 - 8 * byte & 255
    return cursor + width


@inline
def _storable(record: np.void, stored: np.void) -> None:
    """Without Chess960's rights and castling, and with a draw for a missing result."""
    position, move, result = unpack(record), as_int(record["move"]), result_of(record)
    castling = EMPTY
    for colour in range(2):
        at_home = king_square(position, colour) == 56 * colour + 4
        castling |= only_if(at_home, position.castling & _CORNERS & men(position, colour))
    move = 0 if move >> 14 == CASTLING and not bit(move_parts(move)[2]) & castling else move
    position, clock = with_state(position, castling, position.en_passant, position.turn), as_int(record["clock"])
    pack(stored, position, as_int(record["score"]), move, as_int(record["ply"]), clock, result * (result != NO_RESULT))


@inline
def _put_stem(data: np.ndarray, at: int, record: np.void) -> None:
    position = unpack(record)
    squares = occupied(position)
    store(data, at, as_int(swap_bytes(squares)), 8)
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
    store(data, at + 24, as_int(swap_bytes(np.uint64(fields))), 8)


@inline
def _listed_index(record: np.void) -> int:
    position, move = unpack(record), as_int(record["move"])
    return move_index(position, move_choices(position, move_parts(move)[1]), move)


@inline
def _put_follower(data: np.ndarray, cursor: int, previous: np.void, record: np.void, index: int) -> int:
    position, origin = unpack(record), move_parts(as_int(record["move"]))[1]
    ours, zigzag = men(position, position.turn), to_zigzag(wrap_int16(as_int(record["score"]) + previous["score"]))
    move_bits = index_bits(count_choices(move_choices(position, origin)))
    code, width = count_below(ours, origin) << move_bits | index, index_bits(popcount(ours)) + move_bits
    while zigzag > 15:
        code, width, zigzag = code << 5 | 16 | zigzag & 15, width + 5, zigzag >> 4
    return _put_bits(data, cursor, code << 5 | zigzag, width + 5)


@jit
def _encode_chains(records: np.ndarray, data: np.ndarray, stop: int) -> tuple[int, int]:
    """Add chains to `data` until `stop` is reached. Returns the records taken and their bytes."""
    pair, stem, cursor, followers, linked = np.empty(2, RECORD), 0, 0, 0, False
    for index in range(len(records)):
        previous, record = pair[index & 1], pair[index + 1 & 1]
        _storable(records[index], record)
        listed = _listed_index(record)
        if linked and listed >= 0 and followers < MOST_FOLLOWERS and follows(previous, record):
            cursor, followers = _put_follower(data, cursor, previous, record, listed), followers + 1
            data[stem + 32], data[stem + 33] = followers >> 8, followers & 255
        else:
            stem, followers = cursor + 7 >> 3, 0
            if stem >= stop:
                return index, stem
            _put_stem(data, stem, record)
            cursor = 8 * (stem + STEM_BYTES)
        linked = listed >= 0 and can_be_played(unpack(record), as_int(record["move"]))
    return len(records), cursor + 7 >> 3


def encode_binpack(records: np.ndarray, chunk_bytes: int = CHUNK_BYTES) -> bytes:
    """Whole chunks. Records that follow from each other are chained."""
    chunks = []
    while len(records):
        data = np.zeros(min(chunk_bytes + MOST_CHAIN_BYTES, STEM_BYTES * len(records)), np.uint8)
        taken, size = _encode_chains(records, data, chunk_bytes)
        chunks += [MAGIC, size.to_bytes(4, "little"), data[:size].tobytes()]
        records = records[taken:]
    return b"".join(chunks)
