"""viriformat: each game is a marlinformat record, a move and a score for each position, and four zero bytes.

Nothing marks a game's start, so a range is entered where a zero word, a sound header and legal moves follow each other.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from nnue.board.bits import EMPTY, as_int, load_word, store
from nnue.board.moves import any_move, is_legal, is_pseudo_legal, resets_clock
from nnue.board.position import CASTLING, EN_PASSANT, NORMAL, PROMOTION, SOUND, in_check, make_move, move_parts, play
from nnue.board.record import RECORD, pack, result_of, score_seen_by, unpack
from nnue.data.damage import CUT_OFF, ILLEGAL_MOVE, PROBLEMS, TOO_LONG, Damage
from nnue.data.formats.base import RangeFile
from nnue.data.formats.marlinformat import read_marlin, write_header
from nnue.data.formats.nibbles import RECORD_BYTES
from nnue.data.games import follows, mark_game, with_move, with_position
from nnue.jit import helper, inline, jit, jit_bare

MOST_PLIES = 20_000
_WORD = 4
_MOST_GAME_BYTES = RECORD_BYTES + _WORD * (MOST_PLIES + 1)
_TELLING_PLIES = 4  # legal moves that, after a sound header, don't come about by chance
_SLACK = bytes(8)
_KINDS = (NORMAL, EN_PASSANT, CASTLING, PROMOTION)  # by the file's code, and the reverse


@inline
def _word(data: np.ndarray, at: int) -> int:
    return as_int(load_word(data, at)) & 0xFFFFFFFF


@helper
def _read_game(data: np.ndarray, at: int, size: int, records: np.ndarray, games: np.ndarray) -> tuple[int, int, int]:
    """Returns the number of records, the game's end, and `SOUND` or its damage. It is too long if they run out."""
    if at + RECORD_BYTES > size:
        return 0, at, CUT_OFF
    damage = read_marlin(data, at, records[0])
    if damage != SOUND:
        return 0, at, damage
    position, result = unpack(records[0]), result_of(records[0])
    ply, clock, game = as_int(records[0]["ply"]), as_int(records[0]["clock"]), EMPTY
    for count in range(len(records)):
        end = at + RECORD_BYTES + _WORD * (count + 1)
        if end > size:
            return 0, at, CUT_OFF
        word = _word(data, end - _WORD)
        if word == 0:
            mark_game(games, 0, count, game)
            return count, end, SOUND
        code = word >> 14 & 3
        kind = code ^ 2 * (code & 1)  # as `_KINDS`
        move = make_move(kind, word & 63, word >> 6 & 63, (word >> 12 & 3) * (kind == PROMOTION))
        if not is_pseudo_legal(position, move):
            return 0, at, ILLEGAL_MOVE
        score = score_seen_by(position.turn, as_int(np.int16(word >> 16)))
        pack(records[np.uint64(count)], position, score, move, min(ply + count, 0xFFFF), clock, result)
        game = with_move(game, move) if count else with_position(game, position, move)
        clock, result, position = 0 if resets_clock(position, move) else clock + 1, -result, play(position, move)
        if in_check(position, position.turn ^ 1):
            return 0, at, ILLEGAL_MOVE
    return 0, at, TOO_LONG


@jit
def _find_game(data: np.ndarray, at: int, stop: int, size: int) -> int:
    """The first offset in `at:stop` where a game starts, or `stop`."""
    records, games = np.empty(_TELLING_PLIES, RECORD), np.empty(_TELLING_PLIES, np.uint32)
    for start in range(at, min(stop, size), _WORD):
        if start == 0 or _word(data, start - _WORD) == 0:
            damage = _read_game(data, start, size, records, games)[2]
            if damage in (SOUND, TOO_LONG):
                return start
    return stop


@jit_bare
def _decode(
    data: np.ndarray, at: int, stop: int, size: int, records: np.ndarray, games: np.ndarray
) -> tuple[int, int, int]:
    """The games that start in `at:stop`: their records' number, their end, and the damage of the game there."""
    count = 0
    while at < min(stop, size):
        added, at, damage = _read_game(data, at, size, records[count : count + MOST_PLIES + 1], games[count:])
        if damage != SOUND:
            return count, at, damage
        count += added
    return count, at, SOUND


def _padded(data: bytes) -> np.ndarray:
    return np.frombuffer(data + _SLACK, np.uint8)


def sound_games(sample: bytes, is_whole: bool) -> float:
    """1 if a file's start reads as games, a half if only its first game starts well, and else 0."""
    data, room = _padded(sample), len(sample) // _WORD + MOST_PLIES + 1
    _, end, damage = _decode(data, 0, len(sample), len(sample), np.empty(room, RECORD), np.empty(room, np.uint32))
    if damage == SOUND or (damage == CUT_OFF and not is_whole):
        return 1
    return 0.5 * (end > 0 or _find_game(data, 0, _WORD, len(sample)) == 0)


class ViriFile(RangeFile):
    """Each range checks that the game after its last can be found, so a pass can't step over damage."""

    format = "viriformat"

    def __init__(self, stored: Path, damage: Damage) -> None:
        super().__init__(stored, damage)
        if not damage.skip:
            start, room = max(self.size - 2 * _MOST_GAME_BYTES, 0), 3 * MOST_PLIES + 100
            if not sum(self.blocks(start, self.size, np.empty(room, RECORD), np.empty(room, np.uint32))) and start:
                problem = (
                    f"the file is cut off or damaged: no game starts after byte {start}; is the download complete?"
                )
                damage.report(problem, start, self.size - start)

    def blocks(self, start: int, stop: int, records: np.ndarray, games: np.ndarray) -> Iterator[int]:
        start, stop = start + -start % _WORD, stop + -stop % _WORD
        base = max(start - _WORD, 0)
        raw = self.read(base, stop - base + 2 * _MOST_GAME_BYTES)
        data, size, stop, count = _padded(raw), len(raw), stop - base, 0
        assert len(records) > (stop + base - start) // _WORD + MOST_PLIES or len(records) > size // _WORD
        at = _find_game(data, _WORD, stop, size) if start else 0
        while at < min(stop, size):
            added, at, damage = _decode(data, at, stop, size, records[count:], games[count:])
            count += added
            if damage == SOUND and at < size and _find_game(data, at, at + _WORD, size) != at:
                damage = _decode(data, at, at + 1, size, np.empty(8, RECORD), np.empty(8, np.uint32))[2]
            if damage != SOUND:
                following = _find_game(data, at + _WORD, size, size)
                self._report(base + at, following - at, damage)
                at = following
        yield count

    def _report(self, offset: int, size: int, damage: int) -> None:
        problem = f"the file is damaged: the game at byte {offset} {PROBLEMS[damage]}"
        if damage == CUT_OFF:
            problem = f"the file is cut off: the game at byte {offset} has no end; is the download complete?"
        self.damage.report(problem + f" of {MOST_PLIES} plies" * (damage == TOO_LONG), offset, size)


@jit
def playable(records: np.ndarray) -> np.ndarray:
    """Which have a legal move, as each of a game's positions needs one."""
    return np.array([is_legal(unpack(each), as_int(each["move"])) or any_move(unpack(each)) != 0 for each in records])


@jit
def encode_viri(records: np.ndarray) -> np.ndarray:
    """Of `playable` records. One without a move is given one, which is quiet if it can be."""
    data, at, plies, linked = np.zeros(len(records) * (RECORD_BYTES + 2 * _WORD), np.uint8), 0, 0, False
    for index in range(len(records)):
        position, move = unpack(records[index]), as_int(records[index]["move"])
        if not (linked and plies < MOST_PLIES and follows(records[index - 1], records[index])):
            at, plies = at + _WORD * (index > 0), 0
            write_header(data, at, records[index])
            at += RECORD_BYTES
        linked = is_legal(position, move)
        kind, origin, target, promoted = move_parts(move if linked else any_move(position))
        score = score_seen_by(position.turn, as_int(records[index]["score"]))
        store(data, at, origin | target << 6 | promoted << 12 | _KINDS[kind] << 14 | score << 16, _WORD)
        at, plies = at + _WORD, plies + 1
    return data[: at + _WORD]
