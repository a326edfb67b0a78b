"""Stockfish's plain format: the lines `fen`, `move`, `score`, `ply` and `result` in any order, and then `e`."""

import numpy as np

from nnue.board.position import NO_MEN, SOUND
from nnue.board.record import UNSCORED
from nnue.data.damage import BAD_FEN, BAD_RESULT, BAD_SCORE, BAD_SYNTAX, CUT_OFF, ILLEGAL_MOVE, TOO_LONG
from nnue.data.formats.text.fen import Fen, read_fen, store_labelled
from nnue.data.formats.text.notation import read_move
from nnue.data.formats.text.scan import (
    MOST_BYTES,
    NEWLINE,
    SIGNED,
    Parsed,
    as_score,
    byte,
    equals,
    find,
    read_digits,
    read_number,
    read_result,
    skip_spaces,
    text,
    trimmed,
    word_end,
)
from nnue.jit import helper, jit_bare

_FEN, _MOVE, _SCORE, _PLY, _RESULT, _END = map(text, ("fen", "move", "score", "ply", "result", "e"))
_NO_MOVES = text("0000"), text("a1a1"), text("(none)")


@helper
def _read_record(data: np.ndarray, start: int, record: np.void) -> tuple[int, int, int]:
    """Its problem, the place of that, and its end."""
    fen, has_fen, score, flags, share, ply = Fen(NO_MEN, 0, 0, 0, BAD_FEN), False, 0, UNSCORED, -1, -1
    move_start = move_end = 0
    problem, place, at = SOUND, start, start
    while at < len(data):
        line_end = find(data, at, len(data), NEWLINE)
        key_end = word_end(data, at, line_end)
        value, end = trimmed(data, key_end, line_end)
        found = SOUND
        if equals(data, at, key_end, _END):
            move = read_move(data, move_start, move_end, fen.position) if fen.problem == SOUND else 0
            for nothing in _NO_MOVES:
                move_end = move_start if equals(data, move_start, move_end, nothing) else move_end
            if problem == SOUND and fen.problem == SOUND and move_end > move_start and not move:
                problem, place = ILLEGAL_MOVE, move_start
            store_labelled(
                record, Fen(fen.position, fen.clock, fen.ply if ply < 0 else ply, 0, 0), move, score, flags, share
            )
            return TOO_LONG if line_end - start > MOST_BYTES else problem or fen.problem, place, line_end
        if equals(data, at, key_end, _FEN):
            if has_fen:
                return CUT_OFF, start, at
            fen, has_fen = read_fen(data, value, end), True
            found = fen.problem
        elif equals(data, at, key_end, _MOVE):
            move_start, move_end = value, end
        elif equals(data, at, key_end, _SCORE):
            number = read_number(data, value, end, byte("."))
            score, flags, found = as_score(number.value), 0, SOUND if number.end == end > value else BAD_SCORE
        elif equals(data, at, key_end, _PLY):
            ply, digits_end = read_digits(data, value, end)
            ply, found = min(ply, 0xFFFF), SOUND if digits_end == end > value else BAD_SYNTAX
        elif equals(data, at, key_end, _RESULT):
            share, is_whites = read_result(data, value, end, SIGNED, byte("."))
            found = BAD_RESULT if share < 0 or is_whites else SOUND
        if problem == SOUND and found != SOUND:
            problem, place = found, at
        at = skip_spaces(data, line_end, len(data))
    return CUT_OFF, start, len(data)


@jit_bare
def parse_plain(data: np.ndarray, at: int, dialect: None, records: np.ndarray) -> Parsed:
    count = 0
    while skip_spaces(data, at, len(data)) < len(data):
        at = skip_spaces(data, at, len(data))
        if data[at] == byte("#"):
            at = find(data, at, len(data), NEWLINE)
            continue
        problem, place, end = _read_record(data, at, records[count])
        if problem != SOUND:
            return Parsed(count, problem, at, place, end)
        count, at = count + 1, end
    return Parsed(count, SOUND, at, at, len(data))
