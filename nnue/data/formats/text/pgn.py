"""PGN with scores. A record is a position of the main line that has one."""

from typing import NamedTuple

import numpy as np

from nnue.board.moves import resets_clock
from nnue.board.position import SOUND, play
from nnue.board.record import DOUBTFUL, NO_RESULT, TEXT_MATE, UNSCORED, pack, pack_flags, score_seen_by, seen_by
from nnue.data.damage import BAD_SYNTAX, CUT_OFF, ILLEGAL_MOVE, OTHER_VARIANT, TOO_LONG
from nnue.data.formats.text.fen import Fen, read_fen
from nnue.data.formats.text.notation import read_move
from nnue.data.formats.text.scan import (
    MOST_BYTES,
    NEWLINE,
    QUOTE,
    SPACE,
    Parsed,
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
    read_outcome,
    skip_spaces,
    starts_with,
    text,
    trimmed,
    word_end,
)
from nnue.jit import helper, inline, jit_bare

_LONGEST_TAG = 4096
_START = text("rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w KQkq - 0 1")
_FEN, _RESULT, _VARIANT, _TERMINATION, _EVAL = map(text, ("fen", "result", "variant", "termination", "[%eval"))
_CHESS = tuple(map(text, ("standard", "normal", "from position", "chess960", "chess 960", "fischer")))
_FAULTS = tuple(map(text, ("time", "abandon", "illegal", "stall", "disconnect", "rules", "emergency", "death")))
_PASSES, _EN_PASSANT = (text("--"), text("z0"), text("0000")), text("e.p.")


class Pgn(NamedTuple):
    comments_for_white: bool
    """Of an engine's comments, which are usually for the side that moved."""
    evals_for_white: bool


class _Tags(NamedTuple):
    start: Fen
    result: int
    flags: int
    problem: int
    place: int
    end: int


@inline
def _starts_with_any(data: np.ndarray, at: int, stop: int, words: tuple[np.ndarray, ...]) -> bool:
    found = False
    for word in words:
        found |= starts_with(data, at, stop, word)
    return found


@helper
def _is_tag(data: np.ndarray, at: int) -> bool:
    """Whether `[Name "` is there. A comment's lines may start with `[%`."""
    stop = min(at + 100, len(data))
    if peek(data, at, stop) != byte("[") or not is_letter(peek(data, at + 1, stop)):
        return False
    return peek(data, skip_spaces(data, word_end(data, at, stop), stop), stop) == QUOTE


@helper
def _next_game(data: np.ndarray, at: int) -> int:
    """The next tag that starts a line."""
    while at < len(data) and not _is_tag(data, at):
        at = skip_spaces(data, find(data, at, len(data), NEWLINE), len(data))
    return at


@helper
def _comment_end(data: np.ndarray, at: int) -> int:
    """Its closing brace, or where the game ends without one."""
    while at < len(data) and data[at] != byte("}") and not (data[at] == NEWLINE and _is_tag(data, at + 1)):
        at += 1
    return at


@helper
def _read_tags(data: np.ndarray, at: int, start: Fen) -> _Tags:
    result, flags, problem, place, other = NO_RESULT, 0, SOUND, at, False
    while peek(data, at, len(data)) == byte("["):
        line_end = find(data, at, min(at + _LONGEST_TAG, len(data)), NEWLINE)
        name_end, end = word_end(data, at, line_end), find(data, at, line_end, QUOTE) + 1
        while end < line_end and not (
            data[end] == QUOTE and peek(data, skip_spaces(data, end + 1, line_end), line_end) == byte("]")
        ):
            end += 1
        value, value_end = trimmed(data, name_end, min(end, line_end))
        if end >= line_end:
            problem, place = CUT_OFF if line_end == len(data) else BAD_SYNTAX, at
        elif equals(data, at + 1, name_end, _FEN):
            start = read_fen(data, value, value_end)
            problem, place = (problem, place) if start.problem == SOUND else (start.problem, at)
        elif equals(data, at + 1, name_end, _RESULT):
            result = read_outcome(data, value, value_end)
        elif equals(data, at + 1, name_end, _VARIANT):
            other = value < value_end and not _starts_with_any(data, value, value_end, _CHESS)
        elif equals(data, at + 1, name_end, _TERMINATION):
            flags = DOUBTFUL * _starts_with_any(data, value, value_end, _FAULTS)
        at = skip_spaces(data, find(data, min(end, line_end), line_end, byte("]")) + 1, len(data))
    return _Tags(start, result, flags, OTHER_VARIANT if other else problem, place, min(at, len(data)))


@helper
def _read_score(data: np.ndarray, at: int, stop: int, flipped: int, in_plies: bool) -> tuple[int, int, int]:
    """Pawns or a mate, as centipawns for the side to move; the score's flags; and its end."""
    wins, count, end = read_mate(data, at, stop)
    if end > at:
        wins = wins != (flipped == 1)
        return mate_in_plies(wins, count) if in_plies else mate_in_moves(wins, count), TEXT_MATE, end
    value, end, _ = read_number(data, at, stop, byte("."))
    return score_seen_by(flipped, as_score(100 * value)), UNSCORED * (end == at), end


@helper
def _read_comment(data: np.ndarray, at: int, stop: int, turn: int, dialect: Pgn) -> tuple[int, int, bool]:
    """A score and its flags, and whether it is for the position before the move. `turn` is that after the move."""
    mark = find(data, at, stop, byte("["))
    while mark < stop and not starts_with(data, mark, stop, _EVAL):
        mark = find(data, mark + 1, stop, byte("["))
    if mark < stop:
        start = skip_spaces(data, mark + len(_EVAL), stop)
        score, flags, _ = _read_score(data, start, stop, turn * dialect.evals_for_white, False)
        return score, flags, False
    at = skip_spaces(data, at, stop)
    if peek(data, at, stop) == byte("("):  # the reply that the engine expects
        at = skip_spaces(data, find(data, at, stop, byte(")")) + 1, stop)
    score, flags, end = _read_score(data, at, stop, (turn ^ 1) * dialect.comments_for_white, True)
    has_depth = peek(data, end, stop) == byte("/") and is_digit(peek(data, end + 1, stop))
    is_pawns = flags == TEXT_MATE or find(data, at, end, byte(".")) < end  # unlike 1/2-1/2
    return score, flags if has_depth and is_pawns else UNSCORED, True


@inline
def _token_end(data: np.ndarray, at: int) -> int:
    while (
        at < len(data) and data[at] > SPACE and data[at] not in (byte("{"), byte("("), byte(")"), byte(";"), byte("$"))
    ):
        at += 1
    return at


@helper
def _read_moves(data: np.ndarray, tags: _Tags, dialect: Pgn, records: np.ndarray) -> tuple[int, int, int, int]:
    """The number of records, the result after the last move, any problem, and the place of that or the game's end."""
    position = before = tags.start.position
    clock, ply, at = tags.start.clock, max(tags.start.ply, position.turn), tags.end
    count, move, clock_before, scored_ply, variations, passed = 0, 0, 0, -1, 0, False
    while skip_spaces(data, at, len(data)) < len(data):
        at = skip_spaces(data, at, len(data))
        char, end = data[at], _token_end(data, at + 1)
        if char == byte("{"):
            end = _comment_end(data, at)
            if peek(data, end, len(data)) != byte("}"):
                break
            score, flags, is_before = _read_comment(data, at + 1, end, position.turn, dialect)
            if (
                not (variations or passed or flags == UNSCORED)
                and ply - is_before > scored_ply
                and (move or not is_before)
            ):
                scored_ply = ply - is_before
                state = (before, move, clock_before) if is_before else (position, 0, clock)
                pack(records[count], state[0], score, state[1], min(scored_ply, 0xFFFF), state[2], NO_RESULT)
                records[count]["flags"] |= flags
                count += 1
            end += 1
        elif char == byte(";") or char == byte("%"):
            end = find(data, at, len(data), NEWLINE)
        elif char == byte("(") or char == byte(")"):
            variations, end = variations + (1 if char == byte("(") else -1), at + 1
            if variations < 0:
                return 0, NO_RESULT, BAD_SYNTAX, at
        elif _is_tag(data, at):
            break
        elif (
            variations
            or char in (byte("$"), byte("!"), byte("?"), byte("+"), byte("="))
            or equals(data, at, end, _EN_PASSANT)
        ):
            pass
        elif char == byte("*") or read_outcome(data, at, end) != NO_RESULT:
            return count, read_outcome(data, at, end), SOUND, end
        elif _starts_with_any(data, at, end, _PASSES):  # no game goes on from a null move
            passed = True
        elif char == byte(".") or (is_digit(char) and char != byte("0")):
            end = max(read_digits(data, at, end)[1], at + 1)
        elif not passed:
            move = read_move(data, at, end, position)
            if not move:
                return 0, NO_RESULT, CUT_OFF if end == len(data) else ILLEGAL_MOVE, at
            if scored_ply == ply:
                records[count - 1]["move"] = move
            before, clock_before, clock = position, clock, 0 if resets_clock(position, move) else clock + 1
            position, ply = play(position, move), ply + 1
        at = end
    return 0, NO_RESULT, CUT_OFF, min(at, len(data) - 1)


@jit_bare
def parse_pgn(data: np.ndarray, at: int, dialect: Pgn, records: np.ndarray) -> Parsed:
    count, start = 0, read_fen(_START, 0, len(_START))
    while skip_spaces(data, at, len(data)) < len(data):
        at = skip_spaces(data, at, len(data))
        if data[at] in (byte("%"), byte(";"), byte("#"), byte("{")):  # a remark between games
            at = (_comment_end(data, at) if data[at] == byte("{") else find(data, at, len(data), NEWLINE)) + 1
            continue
        tags = _read_tags(data, at, start)
        if tags.problem != SOUND:
            return Parsed(count, tags.problem, at, tags.place, _next_game(data, tags.end))
        added, result, problem, end = _read_moves(data, tags, dialect, records[count:])
        if problem != SOUND or end - at > MOST_BYTES:
            return Parsed(count, problem or TOO_LONG, at, end if problem else at, _next_game(data, max(end, at + 1)))
        result = result if tags.result == NO_RESULT else tags.result
        for record in records[count : count + added]:
            turn = record["flags"] & 1
            record["flags"] = record["flags"] & TEXT_MATE | tags.flags | pack_flags(turn, seen_by(turn, result))
        count, at = count + added, end
    return Parsed(count, SOUND, at, at, len(data))
