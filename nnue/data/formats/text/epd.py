"""A line of EPD or of a tuning set: a FEN, and then `c9 "1-0";`, `[0.5]`, `ce 35;` or nothing that we read."""

from typing import NamedTuple

import numpy as np

from nnue.board.position import SOUND
from nnue.board.record import TEXT_MATE, UNSCORED, ply_of, score_seen_by
from nnue.data.damage import BAD_RESULT, BAD_SCORE, BAD_SYNTAX
from nnue.data.formats.text.fen import Fen, read_fen, share_seen_by, store_labelled
from nnue.data.formats.text.scan import (
    QUOTE,
    SPACE,
    as_score,
    byte,
    equals,
    find,
    is_digit,
    is_letter,
    mate_in_moves,
    mate_in_plies,
    peek,
    read_digits,
    read_mate,
    read_number,
    read_result,
    text,
    trimmed,
)
from nnue.jit import helper, inline

_C9, _CE, _DM, _CLOCK, _MOVE_NUMBER = map(text, ("c9", "ce", "dm", "hmvc", "fmvn"))
_MATE, _LEAST_MATE = 32767, 32000


class Epd(NamedTuple):
    coding: int
    factor: float
    ce_for_white: bool
    scores_for_white: bool
    """Of a bare number."""
    results_for_white: bool


@inline
def _is_gap(char: int) -> bool:
    return char <= SPACE or char == byte(";") or char == byte(",")


@inline
def _token(data: np.ndarray, at: int, stop: int) -> tuple[int, int]:
    """The next word, or text in quotes or brackets. Its end is past `stop` if it isn't closed."""
    while at < stop and _is_gap(data[at]):
        at += 1
    end, char = at, peek(data, at, stop)
    if char == QUOTE or char == byte("["):
        return at, find(data, at + 1, stop, QUOTE if char == QUOTE else byte("]")) + 1
    while end < stop and not _is_gap(data[end]) and data[end] != QUOTE and data[end] != byte("["):
        end += 1
    return at, end


@helper
def read_epd(data: np.ndarray, at: int, stop: int, dialect: Epd, record: np.void) -> int:
    position, clock, ply, end, problem = read_fen(data, trimmed(data, at, stop)[0], stop)
    if problem != SOUND:
        return problem
    turn, score, flags, share, name, name_end = position.turn, 0, UNSCORED, -1, 0, 0
    end, has_operations = end + (peek(data, end, stop) == QUOTE), False
    while True:
        start, last_end = _token(data, end, stop)
        if start == stop:
            break
        if last_end > stop:
            return BAD_SYNTAX
        if find(data, end, start, byte(";")) < start:
            name = name_end = 0
        (at, word_end), end = trimmed(data, start, last_end), last_end
        value, number_end, decimals = read_number(data, at, word_end, byte("."))
        is_number, is_bare = number_end == word_end > at, name == name_end
        if is_bare and is_letter(data[start]):
            name, name_end, has_operations = at, word_end, True
        elif equals(data, name, name_end, _CE) or equals(data, name, name_end, _DM):
            flipped, (wins, moves, mate_end) = turn * dialect.ce_for_white, read_mate(data, at, word_end)
            if not is_number and mate_end != word_end:
                return BAD_SCORE
            if equals(data, name, name_end, _DM) or not is_number:
                wins, moves = (value > 0, int(abs(value))) if is_number else (wins != (flipped == 1), moves)
                score, flags = mate_in_moves(wins, moves), TEXT_MATE
            elif abs(value) > _LEAST_MATE + 2:
                score, flags = mate_in_plies((value > 0) != (flipped == 1), max(_MATE - int(abs(value)), 0)), TEXT_MATE
            elif flags == UNSCORED:
                score, flags = score_seen_by(flipped, as_score(value * dialect.factor)), 0
            name = name_end = 0
        elif equals(data, name, name_end, _CLOCK):
            clock = read_digits(data, at, word_end)[0]
        elif equals(data, name, name_end, _MOVE_NUMBER):
            ply = ply_of(read_digits(data, at, word_end)[0], turn)
        elif not has_operations and is_number and not decimals and data[start] != byte("["):
            if flags != UNSCORED:
                return BAD_SCORE
            score, flags = score_seen_by(turn * dialect.scores_for_white, as_score(value)), 0
        elif not has_operations or data[start] == byte("[") or equals(data, name, name_end, _C9):
            found, is_whites = read_result(data, at, word_end, dialect.coding, byte(","))
            if found >= 0:
                share = share_seen_by(turn * (is_whites or dialect.results_for_white), found)
            elif data[start] == byte("[") or is_digit(peek(data, at, word_end)):  # c9 may hold any comment
                return BAD_RESULT
    if name < name_end and equals(data, name, name_end, _CE):
        return BAD_SCORE
    return store_labelled(record, Fen(position, clock, ply, end, SOUND), 0, score, flags, share)
