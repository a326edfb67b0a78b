"""Records as `FEN | score | result` lines, both for White. What is missing is written as `-`."""

import numpy as np

from nnue.board.bits import as_int, bit, bit_at, lowest_square
from nnue.board.position import Position, king_square, piece_type
from nnue.board.record import (
    EXPECTED,
    EXPECTED_STEPS,
    NO_RESULT,
    UNSCORED,
    result_of,
    score_seen_by,
    unpack,
)
from nnue.data.formats.text.fen import LETTERS, outer_rook, share_seen_by
from nnue.data.formats.text.scan import byte
from nnue.jit import inline, jit

_LONGEST_LINE = 128


@inline
def _put(data: np.ndarray, at: int, *chars: int) -> int:
    for char in chars:
        data[at], at = char, at + 1
    return at


@inline
def _put_number(data: np.ndarray, at: int, number: int) -> int:
    at, number, unit = _put(data, at, byte("-")) if number < 0 else at, abs(number), 1
    while 10 * unit <= number:
        unit *= 10
    while unit:
        at, unit = _put(data, at, byte("0") + number // unit % 10), unit // 10
    return at


@inline
def _put_men(data: np.ndarray, at: int, position: Position) -> int:
    for rank in range(7, -1, -1):
        empty = 0
        for square in range(8 * rank, 8 * rank + 8):
            piece = piece_type(position, square)
            if empty and piece:
                at = _put(data, at, byte("0") + empty)
            empty = 0 if piece else empty + 1
            if piece:
                at = _put(data, at, LETTERS[piece + 8 * bit_at(position.black, square)])
        at = _put(data, _put(data, at, byte("0") + empty) if empty else at, byte("/") if rank else byte(" "))
    return at


@inline
def _put_rights(data: np.ndarray, start: int, position: Position) -> int:
    """As X-FEN: a file's letter only for a rook that isn't the outermost."""
    at = start
    for colour in range(2):
        for square in range(56 * colour + 7, 56 * colour - 1, -1):
            if position.castling & bit(square):
                kingside = square > king_square(position, colour)
                outermost = outer_rook(position, colour, kingside) == bit(square)
                letter = (byte("K") if kingside else byte("Q")) if outermost else byte("A") + square % 8
                at = _put(data, at, letter + 32 * colour)
    at, target = _put(data, at, byte("-")) if at == start else at, lowest_square(position.en_passant)
    if position.en_passant:
        return _put(data, at, byte(" "), byte("a") + target % 8, byte("1") + target // 8, byte(" "))
    return _put(data, at, byte(" "), byte("-"), byte(" "))


@jit
def encode_text(records: np.ndarray) -> np.ndarray:
    data, at = np.empty(len(records) * _LONGEST_LINE, np.uint8), 0
    for record in records:
        position, result, expected = unpack(record), result_of(record), record["flags"] & EXPECTED != 0
        at = _put(data, _put_men(data, at, position), byte("b") if position.turn else byte("w"), byte(" "))
        at = _put_number(data, _put_rights(data, at, position), 0 if expected else as_int(record["clock"]))
        at = _put_number(data, _put(data, at, byte(" ")), as_int(record["ply"]) // 2 + 1)
        at, score = (
            _put(data, at, byte(" "), byte("|"), byte(" ")),
            score_seen_by(position.turn, as_int(record["score"])),
        )
        at = _put(data, at, byte("-")) if record["flags"] & UNSCORED else _put_number(data, at, score)
        at = _put(data, at, byte(" "), byte("|"), byte(" "))
        if result == NO_RESULT and not expected:
            at = _put(data, at, byte("-"))
        else:
            share = as_int(record["clock"]) if expected else (result + 1) * EXPECTED_STEPS // 2
            thousandths = 1000 * share_seen_by(position.turn, share) // EXPECTED_STEPS
            at = _put(data, at, byte("0") + thousandths // 1000, byte("."), byte("0") + thousandths // 100 % 10)
            at = _put(data, at, byte("0") + thousandths // 10 % 10, byte("0") + thousandths % 10) if expected else at
        at = _put(data, at, byte("\n"))
    return data[:at]
