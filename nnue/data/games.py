"""A 32-bit hash for each record, by which it is held out: of its game's first position and moves, or of its board."""

import numpy as np

from nnue.board.bits import EMPTY, as_int, mix
from nnue.board.moves import resets_clock
from nnue.board.position import Position, play
from nnue.board.record import continues_game, result_of, seen_by, unpack
from nnue.jit import inline, jit

_LONGEST_GAP = 8  # plies between records of one game, in a file that may as well be shuffled


@inline
def with_position(game: np.uint64, position: Position, move: int) -> np.uint64:
    return mix(mix(mix(mix(game + position.black) ^ position.type0) ^ position.type1) ^ position.type2) + np.uint64(
        move
    )


@inline
def with_move(game: np.uint64, move: int) -> np.uint64:
    return game * np.uint64(0x9E3779B97F4A7C15) + np.uint64(move)


@inline
def mark_game(games: np.ndarray, start: int, stop: int, game: np.uint64) -> None:
    hashed = np.uint32(mix(game) >> np.uint64(32))
    for index in range(start, stop):
        games[np.uint64(index)] = hashed


@inline
def follows(previous: np.void, record: np.void) -> bool:
    """Whether `record` is what the previous one's move leads to, in all that a chain of moves implies."""
    before, move = unpack(previous), as_int(previous["move"])
    clock = 0 if resets_clock(before, move) else min(previous["clock"] + 1, 255)
    counters = (record["ply"] == previous["ply"] + 1) & (record["clock"] == clock)
    return counters and result_of(record) == seen_by(1, result_of(previous)) and play(before, move) == unpack(record)


@jit
def hash_games(records: np.ndarray, games: np.ndarray) -> None:
    """For a format that doesn't mark where its games start. Records without a move each stand alone."""
    start, game = 0, EMPTY
    for index in range(len(records)):
        previous, record = records[index - 1], records[index]
        if index == 0 or previous["move"] == 0:
            mark_game(games, start, index, game)
            start, game = index, with_position(EMPTY, unpack(record), record["move"])
            continue
        if follows(previous, record):
            game = with_move(game, record["move"])
            continue
        gap = as_int(record["ply"]) - as_int(previous["ply"])
        alike = result_of(record) == seen_by(gap & 1, result_of(previous))
        if not (alike and gap <= _LONGEST_GAP and continues_game(previous, record)):
            mark_game(games, start, index, game)
            start, game = index, EMPTY
        game = with_position(game, unpack(record), record["move"])
    mark_game(games, start, len(records), game)
