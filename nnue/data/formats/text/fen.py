"""FENs and the labels beside them, in compiled code."""

from typing import NamedTuple

import numpy as np

from nnue.board.bits import EMPTY, ONE, Bitboard, as_int, bit, leading_zeros, lowest_square, swap_bytes
from nnue.board.position import (
    FIRST_RANK,
    NO_MEN,
    SOUND,
    WHITE,
    Position,
    flaw,
    king_square,
    men,
    rooks,
    with_rights,
)
from nnue.board.record import (
    EXPECTED,
    EXPECTED_STEPS,
    NO_PLY,
    NO_RESULT,
    NO_SCORE,
    UNSCORED,
    pack,
    ply_of,
)
from nnue.data.damage import BAD_FEN
from nnue.data.formats.text.scan import SPACE, byte, is_digit, is_letter, peek, read_digits, skip_spaces
from nnue.jit import helper, inline

LETTERS = np.frombuffer(b" PNBRQK  pnbrqk ", np.uint8)
"""By piece type + 8 * colour."""
_OFF_THE_BOARD = 1 << 16


def _tables() -> tuple[np.ndarray, np.ndarray]:
    """For each character of a board: ones for each plane that it is in, and the squares that it takes."""
    planes, widths = np.zeros((256, 4), np.uint64), np.full(256, _OFF_THE_BOARD)
    for code in np.flatnonzero(LETTERS != SPACE):
        planes[LETTERS[code]], widths[LETTERS[code]] = [(2**64 - 1) * (int(code) >> n & 1) for n in range(4)], 1
    widths[ord("1") : ord("9")], widths[ord("/")] = np.arange(1, 9), 0
    return planes, widths


_PLANES, _WIDTHS = _tables()


class Fen(NamedTuple):
    position: Position
    clock: int
    ply: int  # -1 without counters
    end: int
    problem: int


@inline
def outer_rook(position: Position, colour: int, kingside: bool) -> Bitboard:
    """Which rook K or Q stands for."""
    below = bit(king_square(position, colour)) - ONE
    found = (
        rooks(position) & men(position, colour) & FIRST_RANK << np.uint64(56 * colour) & (~below if kingside else below)
    )
    return found & bit(63 - leading_zeros(found) if kingside else lowest_square(found))


@inline
def _read_men(data: np.ndarray, at: int, stop: int) -> tuple[Position, int]:
    """The board and its end, or -1. Nothing branches on a character, as that would be mispredicted all the time."""
    black = type0 = type1 = type2 = EMPTY
    place = ranks = misplaced = 0
    while peek(data, at, stop) > SPACE:
        char, square = data[np.uint64(at)], bit(place)
        type0, type1 = type0 | square & _PLANES[char, 0], type1 | square & _PLANES[char, 1]
        type2, black = type2 | square & _PLANES[char, 2], black | square & _PLANES[char, 3]
        ranks += char == byte("/")
        misplaced |= (char == byte("/")) & (place != 8 * ranks)
        place, at = place + as_int(_WIDTHS[char]), at + 1
    board = Position(swap_bytes(black), swap_bytes(type0), swap_bytes(type1), swap_bytes(type2), EMPTY, EMPTY, WHITE)
    return board, -1 if misplaced or place != 64 or ranks != 7 else at


@inline
def _read_counter(data: np.ndarray, start: int, stop: int) -> tuple[int, int]:
    """A whole number that stands alone, and its end; or -1."""
    at = skip_spaces(data, start, stop)
    value, end = read_digits(data, at, stop)
    char = peek(data, end, stop)
    return (-1, start) if end == at or char == byte(".") or char == byte("-") or char == byte("/") else (value, end)


@helper
def read_fen(data: np.ndarray, at: int, stop: int) -> Fen:
    """Of four fields or six. Rights that the board can't have are dropped."""
    unreadable = Fen(NO_MEN, 0, 0, at, BAD_FEN)
    board, at = _read_men(data, at, stop)
    if at < 0:
        return unreadable
    at = skip_spaces(data, at, stop)
    side = peek(data, at, stop) | 32
    if (side != byte("w") and side != byte("b")) or peek(data, at + 1, stop) > SPACE:
        return unreadable
    turn, castling, target, at = as_int(side == byte("b")), EMPTY, 64, skip_spaces(data, at + 1, stop)
    while peek(data, at, stop) > SPACE:
        char = peek(data, at, stop)
        colour, letter, at = as_int(char >= byte("a")), char | 32, at + 1
        if is_letter(char) and (letter == byte("k") or letter == byte("q")):
            castling |= outer_rook(board, colour, letter == byte("k"))
        elif is_letter(char) and letter <= byte("h"):
            castling |= bit(56 * colour + letter - byte("a"))
        elif char != byte("-"):
            return unreadable
    at = skip_spaces(data, at, stop)
    file, rank = (peek(data, at, stop) | 32) - byte("a"), peek(data, at + 1, stop) - byte("1")
    if 0 <= file < 8 and 0 <= rank < 8:
        target, at = 8 * rank + file, at + 1
    elif peek(data, at, stop) != byte("-"):
        return unreadable
    at += 1
    if is_digit(peek(data, at, stop)) or is_letter(peek(data, at, stop)):
        return unreadable
    position = with_rights(board, castling, target, turn)
    clock, middle = _read_counter(data, at, stop)
    number, end = _read_counter(data, middle, stop)
    if number < 0:
        return Fen(position, max(clock, 0), -1, middle, flaw(position))
    return Fen(position, clock, ply_of(number, turn), end, flaw(position))


@inline
def store_labelled(record: np.void, fen: Fen, move: int, score: int, flags: int, share: int) -> int:
    """`flags` are the score's. `share` is the side to move's result in `EXPECTED_STEPS`, or -1. Returns `SOUND`."""
    is_result = share >= 0 and 2 * share % EXPECTED_STEPS == 0
    result = 2 * share // EXPECTED_STEPS - 1 if is_result else NO_RESULT
    expected = share >= 0 and not is_result
    score = NO_SCORE if flags & UNSCORED else score
    pack(record, fen.position, score, move, max(fen.ply, 0), share if expected else fen.clock, result)
    record["flags"] |= flags | NO_PLY * (fen.ply < 0) | EXPECTED * expected
    return SOUND


@inline
def share_seen_by(turn: int, share: int) -> int:
    return EXPECTED_STEPS - share if turn and share >= 0 else share
