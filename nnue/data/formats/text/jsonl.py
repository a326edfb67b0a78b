"""A line of Lichess's evaluations: its FEN, and the first line of its deepest search."""

from typing import NamedTuple

import numpy as np

from nnue.board.position import NO_MEN, SOUND
from nnue.board.record import TEXT_MATE, UNSCORED, score_seen_by
from nnue.data.damage import BAD_FEN, BAD_SCORE, BAD_SYNTAX
from nnue.data.formats.text.fen import Fen, read_fen, store_labelled
from nnue.data.formats.text.notation import read_move
from nnue.data.formats.text.scan import (
    QUOTE,
    as_score,
    byte,
    equals,
    find,
    mate_in_moves,
    peek,
    read_number,
    skip_spaces,
    starts_with,
    text,
    word_end,
)
from nnue.jit import helper, inline

_FEN, _DEPTH, _CP, _MATE, _LINE, _NULL = map(text, ("fen", "depth", "cp", "mate", "line", "null"))
_MOST_LEVELS = 60


class Json(NamedTuple):
    scores_for_white: bool


class _Search(NamedTuple):
    depth: float
    flags: int
    value: float
    line: int
    line_end: int


@inline
def _string_end(data: np.ndarray, at: int, stop: int) -> int:
    """Its closing quote, or `stop` or more."""
    end = find(data, at, stop, QUOTE)
    if end == stop or data[end - 1] != byte("\\"):
        return end
    while at < stop and data[at] != QUOTE:
        at += 1 + (data[at] == byte("\\"))
    return at


@helper
def read_json(data: np.ndarray, at: int, stop: int, dialect: Json, record: np.void) -> int:
    fen, best = Fen(NO_MEN, 0, 0, 0, BAD_FEN), _Search(-1.0, UNSCORED, 0.0, 0, 0)
    depth, flags, value, line, line_end = 0.0, UNSCORED, 0.0, 0, 0
    level, search_level, objects, closed = 0, 1, 0, False  # a bit of `objects` for each level: not an array
    while skip_spaces(data, at, stop) < stop:
        at = skip_spaces(data, at, stop)
        char, at = data[np.uint64(at)], at + 1
        if (closed and char != byte(",")) or level > _MOST_LEVELS or (level == 0 and not closed and char != byte("{")):
            return BAD_SYNTAX
        if char == byte("{") or char == byte("["):
            level, objects = level + 1, 2 * objects + (char == byte("{"))
        elif char == byte("}") or char == byte("]"):
            if objects & 1 != (char == byte("}")):
                return BAD_SYNTAX
            if level <= search_level and char == byte("}"):
                best = (
                    _Search(depth, flags, value, line, line_end) if flags != UNSCORED and depth > best.depth else best
                )
                depth, flags, line, line_end = 0.0, UNSCORED, 0, 0
            level, objects, closed = level - 1, objects >> 1, level == 1
        elif char == QUOTE:
            key, key_end = at, _string_end(data, at, stop)
            at = skip_spaces(data, key_end + 1, stop)
            if peek(data, at, stop) != byte(":"):
                continue
            at = skip_spaces(data, at + 1, stop)
            start = at + (peek(data, at, stop) == QUOTE)
            end = min(_string_end(data, start, stop), stop) if start > at else stop
            if equals(data, key, key_end, _FEN):
                fen = read_fen(data, start, end)
            elif equals(data, key, key_end, _DEPTH):
                depth, search_level = read_number(data, start, end, byte(".")).value, level
            elif equals(data, key, key_end, _LINE) and not line and start > at:
                line, line_end = start, word_end(data, start, end)
            elif flags == UNSCORED and (equals(data, key, key_end, _CP) or equals(data, key, key_end, _MATE)):
                value, number_end, _ = read_number(data, start, end, byte("."))
                if number_end > start:
                    flags = TEXT_MATE * equals(data, key, key_end, _MATE)
                elif not starts_with(data, start, end, _NULL):
                    return BAD_SCORE
            at = end + 1 if start > at else at
    if not closed:
        return BAD_SYNTAX
    if fen.problem != SOUND:
        return fen.problem
    flipped = fen.position.turn * dialect.scores_for_white
    score = score_seen_by(flipped, as_score(best.value))
    score = mate_in_moves(score > 0, abs(score)) if best.flags == TEXT_MATE else score
    return store_labelled(record, fen, read_move(data, best.line, best.line_end, fen.position), score, best.flags, -1)
