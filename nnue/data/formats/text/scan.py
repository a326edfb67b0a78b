"""Reading text in compiled code. Functions take bytes and a stretch `at:stop`, and read nothing outside it."""

from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import intrinsic

from nnue.board.bits import as_int, load_word, lowest_square
from nnue.board.record import EXPECTED_STEPS, MATE, NO_RESULT
from nnue.jit import helper, inline

MOST_BYTES = 1 << 20
"""Of a line, and of a game."""
NEWLINE, SPACE, QUOTE = b'\n "'
HALVES, SIGNED, POINTS = range(3)
"""How numbers stand for a loss, a draw and a win: 0, 0.5, 1; or -1, 0, 1; or 0, 1, 2."""
_FURTHEST_MATE = 245
_EACH_BYTE = np.uint64(0x0101010101010101)
_POWERS_OF_TEN = 10.0 ** np.arange(9)


@intrinsic(prefer_literal=True)
def byte(context: Any, character: Any) -> Any:
    """`ord` of a literal, as a constant. Numba's own would decode a string each time."""
    value = ord(character.literal_value)
    return types.int64(character), lambda target, _builder, _signature, _values: target.get_constant(types.int64, value)


def text(word: str) -> np.ndarray:
    return np.frombuffer(word.encode(), np.uint8)


_WIN, _LOSS, _DRAW, _HALF = text("1-0"), text("0-1"), text("1/2-1/2"), text("1/2")


class Parsed(NamedTuple):
    """What a parser returns: at the end of its text, or at the first line or game that it can't take."""

    count: int  # type: ignore[assignment]
    problem: int
    start: int  # of that line or game
    place: int  # of the problem
    end: int


class Number(NamedTuple):
    value: float
    end: int  # its start, if there is none
    decimals: int


@inline
def peek(data: np.ndarray, at: int, stop: int) -> int:
    """0 at the end."""
    return as_int(data[np.uint64(at)]) if at < stop else 0


@inline
def is_digit(char: int) -> bool:
    return byte("0") <= char <= byte("9")


@inline
def is_letter(char: int) -> bool:
    return byte("a") <= char | 32 <= byte("z")


@inline
def find(data: np.ndarray, at: int, stop: int, char: int) -> int:
    """`stop` if it isn't there."""
    while at + 8 <= stop:  # eight at a time: the lowest byte that is zero after the XOR is the first to borrow
        word = load_word(data, at) ^ _EACH_BYTE * np.uint64(char)
        found = (word - _EACH_BYTE) & ~word & _EACH_BYTE << np.uint64(7)
        if found:
            return at + (lowest_square(found) >> 3)
        at += 8
    while at < stop and data[np.uint64(at)] != char:
        at += 1
    return at


@inline
def skip_spaces(data: np.ndarray, at: int, stop: int) -> int:
    while at < stop and data[np.uint64(at)] <= SPACE:
        at += 1
    return at


@inline
def word_end(data: np.ndarray, at: int, stop: int) -> int:
    while at < stop and data[np.uint64(at)] > SPACE:
        at += 1
    return at


@inline
def _is_wrapping(char: int) -> bool:
    return char <= SPACE or char == QUOTE or char == byte("'")


@inline
def trimmed(data: np.ndarray, at: int, stop: int) -> tuple[int, int]:
    """Without spaces and quotes."""
    while at < stop and _is_wrapping(data[np.uint64(at)]):
        at += 1
    while at < stop and _is_wrapping(data[np.uint64(stop - 1)]):
        stop -= 1
    return at, stop


@helper
def starts_with(data: np.ndarray, at: int, stop: int, word: np.ndarray) -> bool:
    """`word` is in small letters, and matches capitals too."""
    if stop - at < len(word):
        return False
    for index in range(len(word)):
        char = data[at + index]
        if (char | 32 if is_letter(char) else char) != word[index]:
            return False
    return True


@inline
def equals(data: np.ndarray, at: int, stop: int, word: np.ndarray) -> bool:
    return stop - at == len(word) and starts_with(data, at, stop, word)


@inline
def read_digits(data: np.ndarray, at: int, stop: int) -> tuple[int, int]:
    """Their value, up to a billion, and their end."""
    value = 0
    while is_digit(peek(data, at, stop)):
        value, at = min(10 * value + peek(data, at, stop) - byte("0"), 10**9), at + 1
    return value, at


@helper
def read_number(data: np.ndarray, start: int, stop: int, point: int) -> Number:
    """With a sign or none, decimals after `point` or a full stop, and perhaps an exponent."""
    sign = peek(data, start, stop)
    first = start + (sign == byte("-") or sign == byte("+"))
    whole, at = read_digits(data, first, stop)
    value, decimals, char = float(whole), 0, peek(data, at, stop)
    if (char == byte(".") or char == point) and is_digit(peek(data, at + 1, stop)):
        fraction, end = read_digits(data, at + 1, min(stop, at + 9))
        value, decimals, at = (
            value + fraction / _POWERS_OF_TEN[end - at - 1],
            end - at - 1,
            read_digits(data, end, stop)[1],
        )
    if at > first and peek(data, at, stop) | 32 == byte("e"):
        power_sign = peek(data, at + 1, stop)
        digits = at + 1 + (power_sign == byte("-") or power_sign == byte("+"))
        power, end = read_digits(data, digits, stop)
        if end > digits:
            value, decimals, at = value * 10.0 ** (min(power, 99) * (-1 if power_sign == byte("-") else 1)), 1, end
    return Number(-value if sign == byte("-") else value, at if at > first else start, decimals)


@inline
def as_score(value: float) -> int:
    return as_int(np.rint(min(max(value, -32767.0), 32767.0)))


@inline
def mate_in_plies(wins: bool, plies: int) -> int:
    return (MATE - min(plies, _FURTHEST_MATE)) * (1 if wins else -1)


@inline
def mate_in_moves(wins: bool, moves: int) -> int:
    """For the side to move."""
    return mate_in_plies(wins, max(2 * moves - wins, 0))


@helper
def read_mate(data: np.ndarray, start: int, stop: int) -> tuple[bool, int, int]:
    """`#3`, `#-3`, `+M3`, `-#3` and their like: whether it is for the side that it is seen by, its number, its end."""
    at, negative, marked = start, False, False
    while at < min(stop, start + 3) and not is_digit(data[at]):
        char = data[at]
        if char == byte("#") or char | 32 == byte("m"):
            marked = True
        elif char != byte("+") and char != byte("-"):
            return False, 0, start
        negative, at = negative or char == byte("-"), at + 1
    count, end = read_digits(data, at, stop)
    return not negative, count, end if marked and end > at else start


@helper
def read_outcome(data: np.ndarray, at: int, stop: int) -> int:
    """`1-0` and the like, for White, or `NO_RESULT`."""
    if equals(data, at, stop, _DRAW) or equals(data, at, stop, _HALF):
        return 0
    return 1 if equals(data, at, stop, _WIN) else -1 if equals(data, at, stop, _LOSS) else NO_RESULT


@helper
def read_result(data: np.ndarray, at: int, stop: int, coding: int, point: int) -> tuple[int, bool]:
    """A result, perhaps in brackets, in `EXPECTED_STEPS` or else -1; and whether it is White's by its form."""
    if peek(data, at, stop) == byte("[") and data[stop - 1] == byte("]"):
        at, stop = trimmed(data, at + 1, stop - 1)
    value, end, _ = read_number(data, at, stop, point)
    if end == stop > at:
        share = value if coding == HALVES else (value + (coding == SIGNED)) / 2
        fits = 0 <= share <= 1 and (coding == HALVES or value == np.rint(value))
        return as_int(np.rint(share * EXPECTED_STEPS)) if fits else -1, False
    outcome = read_outcome(data, at, stop)
    return -1 if outcome == NO_RESULT else (outcome + 1) * EXPECTED_STEPS // 2, True
