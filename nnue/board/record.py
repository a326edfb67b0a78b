"""The 40-byte record that every format decodes to, and that travels to the device.

The planes are those of `Position`, with its two other bitboards folded into codes that no piece uses: a rook that may
castle has type 7, and the en-passant target is an empty square marked black.
"""

import numpy as np

from nnue.board.bits import as_int, popcount
from nnue.board.position import Position, occupied, rooks
from nnue.jit import inline

RECORD = np.dtype(
    [
        ("black", "<u8"),
        ("type0", "<u8"),
        ("type1", "<u8"),
        ("type2", "<u8"),
        ("score", "<i2"),  # for the side to move
        ("move", "<u2"),  # the move played from here, or 0
        ("ply", "<u2"),
        ("clock", "u1"),  # plies since a capture or pawn move, up to 255
        ("flags", "u1"),  # bit 0: Black is to move; bits 1 and 2: the result + 1; then those below
    ],
    align=True,
)
NO_SCORE = 32002
MATE = 32000
"""A mate in n plies is this less n."""
LARGEST_SCORE = 30_000
NO_RESULT = 2
"""Otherwise a result is -1, 0 or 1 for the side to move."""

UNSCORED = 8
"""The file gives no score. Without this flag, `NO_SCORE` is Stockfish's mark for a position not to be trained on."""
TEXT_MATE = 16
"""The file gives a mate in words."""
NO_PLY = 32
DOUBTFUL = 64
"""The game was lost on time or by a fault, so its result says little about its positions."""
EXPECTED = 128
"""In place of a result there is an expected one: `clock` over `EXPECTED_STEPS`."""
EXPECTED_STEPS = 250


@inline
def pack_flags(turn: int, result: int) -> int:
    return turn | (result + 1) << 1


@inline
def result_of(record: np.void) -> int:
    return (as_int(record["flags"]) >> 1 & 3) - 1


@inline
def seen_by(turn: int, result: int) -> int:
    """A result for White as one for `turn`, or the reverse."""
    return -result if turn and result != NO_RESULT else result


@inline
def score_seen_by(turn: int, score: int) -> int:
    return min(-score, 0x7FFF) if turn else score


@inline
def ply_of(move_number: int, turn: int) -> int:
    return min(2 * (max(move_number, 1) - 1) + turn, 0xFFFF)


@inline
def pack(record: np.void, position: Position, score: int, move: int, ply: int, clock: int, result: int) -> None:
    castling = position.castling & rooks(position)
    record["black"] = position.black | position.en_passant
    record["type0"] = position.type0 | castling
    record["type1"] = position.type1 | castling
    record["type2"] = position.type2
    record["score"] = score
    record["move"] = move
    record["ply"] = ply
    record["clock"] = min(clock, 255)
    record["flags"] = pack_flags(position.turn, result)


@inline
def unpack(record: np.void) -> Position:
    black, type0, type1, type2 = record["black"], record["type0"], record["type1"], record["type2"]
    everyone, castling = type0 | type1 | type2, type0 & type1 & type2
    turn = record["flags"] & 1
    return Position(black & everyone, type0 ^ castling, type1 ^ castling, type2, castling, black & ~everyone, turn)


@inline
def continues_game(earlier: np.void, later: np.void) -> bool:
    """Whether the two could be of one game, by their plies and the men taken between them.

    Their results may differ: data that was rescored with tablebases changes it in mid-game.
    """
    before, after = unpack(earlier), unpack(later)
    plies, taken = as_int(later["ply"]) - as_int(earlier["ply"]), popcount(occupied(before)) - popcount(occupied(after))
    return plies > 0 and (before.turn == after.turn) == (plies % 2 == 0) and 0 <= taken <= plies


def copy_records(*parts: np.ndarray) -> np.ndarray:
    """One after the other. As bytes, since NumPy copies a structured array field by field."""
    return np.concatenate([np.empty(0, np.uint8), *(part.view(np.uint8) for part in parts)]).view(RECORD)


def take_records(records: np.ndarray, places: np.ndarray) -> np.ndarray:
    """`records[places]`, several times as fast."""
    return records.view(f"V{RECORD.itemsize}")[places].view(RECORD)


def count_men(records: np.ndarray) -> np.ndarray:
    return np.bitwise_count(records["type0"] | records["type1"] | records["type2"])
