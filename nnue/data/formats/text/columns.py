"""A row of `FEN | score | result` text, or of CSV."""

from typing import NamedTuple

import numpy as np

from nnue.board.position import NO_MEN, SOUND
from nnue.board.record import TEXT_MATE, UNSCORED, score_seen_by
from nnue.data.damage import BAD_FEN, BAD_FIELDS, BAD_RESULT, BAD_SCORE, ILLEGAL_MOVE
from nnue.data.formats.text.fen import Fen, read_fen, share_seen_by, store_labelled
from nnue.data.formats.text.notation import read_move
from nnue.data.formats.text.scan import (
    QUOTE,
    as_score,
    byte,
    equals,
    find,
    mate_in_moves,
    peek,
    read_mate,
    read_number,
    read_result,
    skip_spaces,
    text,
    trimmed,
    word_end,
)
from nnue.jit import helper, inline

MISSING = ("", "-", "*", "na", "n/a", "nan", "null", "none")
_NA, _N_A, _NAN, _NULL, _NONE = map(text, MISSING[3:])


class Columns(NamedTuple):
    separator: int
    total: int
    needed: int
    """A row may end early, but not before so many."""
    fen: int
    score: int  # this and the next three are -1 for a column that the file lacks
    mate: int
    result: int
    move: int
    coding: int
    factor: float
    """100 for scores in pawns."""
    scores_for_white: bool
    results_for_white: bool


@inline
def _field_end(data: np.ndarray, at: int, stop: int, separator: int) -> int:
    while peek(data, at, stop) == byte(" "):
        at += 1
    while peek(data, at, stop) == QUOTE:  # twice in a row, it stands for itself
        at = min(find(data, at + 1, stop, QUOTE) + 1, stop)
    return find(data, at, stop, separator)


@helper
def _is_missing(data: np.ndarray, at: int, stop: int) -> bool:
    if stop - at < 2:
        return at == stop or data[at] == byte("-") or data[at] == byte("*")
    if data[at] | 32 != byte("n"):
        return False
    short = equals(data, at, stop, _NA) or equals(data, at, stop, _N_A) or equals(data, at, stop, _NAN)
    return short or equals(data, at, stop, _NULL) or equals(data, at, stop, _NONE)


@helper
def read_row(data: np.ndarray, at: int, stop: int, columns: Columns, record: np.void) -> int:
    fen, point = Fen(NO_MEN, 0, 0, 0, BAD_FEN), byte(".") if columns.separator == byte(",") else byte(",")
    score, flags, share, wins, moves, for_white = 0, UNSCORED, -1, False, 0, columns.results_for_white
    column = move_start = move_end = 0
    while at <= stop:
        following = _field_end(data, at, stop, columns.separator) + 1
        at, end = trimmed(data, at, following - 1)
        if column == columns.fen:
            fen = read_fen(data, at, end)
            if fen.problem != SOUND or skip_spaces(data, fen.end, end) < end:
                return fen.problem or BAD_FEN
        elif _is_missing(data, at, end):
            pass
        elif column >= columns.total:
            return BAD_FIELDS
        elif column == columns.score:
            value, number_end, decimals = read_number(data, at, end, point)
            if number_end == end and not (decimals == 3 and data[end - 4] == byte(",")):  # 1,234 could be either
                score, flags = as_score(value * columns.factor), flags & TEXT_MATE
            else:
                wins, moves, mate_end = read_mate(data, at, end)
                flags = TEXT_MATE
                if mate_end != end:
                    return BAD_SCORE
        elif column == columns.mate:
            value, number_end, _ = read_number(data, at, end, point)
            wins, moves, flags = data[at] != byte("-"), int(abs(value)), TEXT_MATE
            if number_end != end:
                return BAD_SCORE
        elif column == columns.result:
            share, is_whites = read_result(data, at, end, columns.coding, point)
            for_white |= is_whites
            if share < 0:
                return BAD_RESULT
        elif column == columns.move:
            move_start, move_end = at, word_end(data, at, end)
        at, column = following, column + 1
    if column < columns.needed:
        return BAD_FIELDS
    turn, move = fen.position.turn, read_move(data, move_start, move_end, fen.position) if move_end else 0
    if move_end and not move:
        return ILLEGAL_MOVE
    flipped = turn * columns.scores_for_white
    score = mate_in_moves(wins != (flipped == 1), moves) if flags & TEXT_MATE else score_seen_by(flipped, score)
    return store_labelled(record, fen, move, score, flags, share_seen_by(turn * for_white, share))
