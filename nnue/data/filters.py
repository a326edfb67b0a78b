"""Dropping positions from decoded records, whatever format they came from."""

import math
from typing import NamedTuple

import numpy as np

from nnue.board.bits import as_int, mix, popcount
from nnue.board.moves import static_exchange
from nnue.board.position import (
    CASTLING,
    EN_PASSANT,
    MOST_MEN,
    PROMOTION,
    in_check,
    is_capture,
    occupied,
)
from nnue.board.record import DOUBTFUL, EXPECTED, NO_PLY, NO_RESULT, NO_SCORE, UNSCORED, result_of, unpack
from nnue.data.config import STOCKFISH_PAWN, FilterConfig
from nnue.data.estimates import chance_by_material, chance_by_ply, simple_eval
from nnue.jit import helper, jit

FATES = (
    "no score",
    "placeholder zero",
    "early ply",
    "random skip",
    "soft ply",
    "piece count",
    "capture",
    "check",
    "tactical",
    "castling",
    "large score",
    "score against result",
    "simple eval",
    "win rate",
    "held out",
    "kept",
)
"""What becomes of a record: the first of these that applies. Cheap tests come first."""
NO_LABEL, PLACEHOLDER, EARLY, SKIPPED, SOFT_PLY, PIECE_COUNT, CAPTURE, CHECK, TACTICAL, CASTLES = range(10)
LARGE_SCORE, WRONG_SCORE, SIMPLE_EVAL, WIN_RATE, HELD_OUT, KEPT = range(10, len(FATES))

_PLACEHOLDER_AFTER = 100  # a zero is suspect after a score beyond this
_LEAST_KEPT = 0.025  # of the positions with the most over-represented number of men
_NEVER = 1 << 20  # as a limit


class _Optional(NamedTuple):
    tactical: bool
    castling: bool
    win_rate: bool
    win_rate_by_material: bool
    max_score: int
    max_score_error: int
    min_simple_eval: int


class Filters(NamedTuple):
    """A `FilterConfig` as compiled code takes it."""

    no_score: bool
    placeholder_zero: bool
    capture: bool
    check: bool
    min_ply: int
    min_exchange: int
    any_optional: bool
    optional: _Optional
    held_out_below: int  # of a game's 32-bit hash
    keep: float
    keep_by_ply: np.ndarray  # its last entry holds for all later plies
    keep_by_men: np.ndarray


def wanted_by_men(weights: list[float]) -> np.ndarray:
    """A cubic Hermite spline through the weights at 0, 8, 16, 24 and 32 men, floored at 0."""
    heights, slopes = np.array(weights), np.gradient(weights)
    piece = np.minimum(np.arange(MOST_MEN + 1) // 8, 3)
    t = np.arange(MOST_MEN + 1) / 8 - piece
    left = (2 * t**3 - 3 * t**2 + 1) * heights[piece] + (t**3 - 2 * t**2 + t) * slopes[piece]
    return (left + (3 * t**2 - 2 * t**3) * heights[piece + 1] + (t**3 - t**2) * slopes[piece + 1]).clip(min=0)


def keep_by_men(weights: list[float], seen: np.ndarray) -> np.ndarray:
    """The chances that bring positions, `seen` so often by their number of men, toward the wanted shape."""
    wanted = wanted_by_men(weights)
    ratios = wanted / np.maximum(seen, 1)
    least = min(ratios[(wanted > 0) & (seen > 0)], default=1)
    return np.minimum(_LEAST_KEPT * ratios / least, 1)


def prepare_filters(config: FilterConfig, validation_share: float, seen_by_men: np.ndarray | None = None) -> Filters:
    """The piece-count filter is off until `seen_by_men` is known."""
    plies, by_men = config.soft_plies, np.ones(MOST_MEN + 1)
    by_ply = np.interp(np.arange(math.ceil(plies[-1]) + 1), plies, config.soft_ply_keep) if plies else np.ones(1)
    if config.piece_count_weights and seen_by_men is not None:
        by_men = keep_by_men(config.piece_count_weights, seen_by_men)
    by_men = by_men * (1 - np.array(config.skip_by_men or 0)) * (np.arange(MOST_MEN + 1) >= config.min_men)
    error = _NEVER if config.max_score_error is None else config.max_score_error
    switches = config.tactical, config.castling, config.win_rate, config.win_rate_by_material
    optional = _Optional(*switches, config.max_score or _NEVER, error, config.min_simple_eval)
    return Filters(
        *(config.no_score, config.placeholder_zero, config.capture, config.check, config.min_ply),
        min_exchange=-_NEVER if config.min_exchange is None else config.min_exchange,
        any_optional=optional != (False, False, False, False, _NEVER, _NEVER, 0),
        optional=optional,
        held_out_below=int(validation_share * 2**32),
        keep=1.0 - config.random_skip,
        keep_by_ply=by_ply,
        keep_by_men=by_men,
    )


@helper
def _optional_fate(record: np.void, filters: _Optional, draw: float, pawn: float) -> int:
    """By the filters that are off by default. `draw` is uniform from 0 to 1."""
    position, kind, score, result = unpack(record), record["move"] >> 14, as_int(record["score"]), result_of(record)
    scored = abs(score) != NO_SCORE
    both = scored and result != NO_RESULT
    if filters.tactical and kind in (PROMOTION, EN_PASSANT):
        return TACTICAL
    if filters.castling and kind == CASTLING:
        return CASTLES
    if scored and abs(score) >= filters.max_score:
        return LARGE_SCORE
    if both and (-result * score if result else abs(score)) > filters.max_score_error:
        return WRONG_SCORE
    if filters.min_simple_eval and abs(simple_eval(position)) < filters.min_simple_eval:
        return SIMPLE_EVAL
    chance = chance_by_ply(100 * score / pawn, as_int(record["ply"]), result) if both and filters.win_rate else 1.0
    chance *= chance_by_material(score, position, result) if both and filters.win_rate_by_material else 1.0
    return WIN_RATE if draw >= chance else KEPT


@jit
def _select(
    records: np.ndarray,
    games: np.ndarray,
    filters: Filters,
    pawn: float,
    key: np.uint64,
    wanted: int,
    counts: np.ndarray,
) -> int:
    """In two passes over each stretch. Both choose by selects where they can, as these branches can't be predicted."""
    selected, last_score, last_ply, stretch = 0, 0, -1, 256
    places, draws, gains = np.empty(stretch, np.uint64), np.empty(stretch), np.empty(MOST_MEN + 1, np.int64)
    by_ply, by_men = filters.keep_by_ply, filters.keep_by_men
    for start in range(0, len(records), stretch):
        passed = 0
        for index in range(start, min(start + stretch, len(records))):
            record = records[np.uint64(index)]
            score, ply, flags, result = (
                as_int(record["score"]),
                as_int(record["ply"]),
                record["flags"],
                result_of(record),
            )
            suspect = (score == 0) & (abs(result) == 1) & (ply > last_ply) & (abs(last_score) > _PLACEHOLDER_AFTER)
            has_result = ((result != NO_RESULT) | (flags & EXPECTED != 0)) & (flags & DOUBTFUL == 0)
            useless = (abs(score) == NO_SCORE) & ((not has_result) | (filters.no_score & (flags & UNSCORED == 0)))
            # One random number serves all the chances: it must fall below their product.
            draw = as_int(mix(key + np.uint64(index)) >> np.uint64(11)) * 2.0**-53
            keep_ply = filters.keep * (1.0 if flags & NO_PLY else by_ply[np.uint64(min(ply, len(by_ply) - 1))])
            keep_men = keep_ply * by_men[np.uint64(popcount(occupied(unpack(record))))]
            fate = SKIPPED + (draw < filters.keep) + (draw < keep_ply) + (draw < keep_men)
            fate = EARLY if (ply < filters.min_ply) & (flags & NO_PLY == 0) else fate
            fate = PLACEHOLDER if filters.placeholder_zero & suspect & (record["move"] != 0) else fate
            fate = NO_LABEL if useless else fate
            last_score, last_ply = score if (fate > PLACEHOLDER) & (score != NO_SCORE) else last_score, ply
            counts[np.uint64(fate)] += fate < CAPTURE
            places[np.uint64(passed)], draws[np.uint64(passed)] = index, draw / keep_men
            passed += fate == CAPTURE
        for each in range(passed):
            record = records[places[each]]
            position, move = unpack(record), as_int(record["move"])
            fate = _optional_fate(record, filters.optional, draws[each], pawn) if filters.any_optional else KEPT
            fate = HELD_OUT if (fate == KEPT) & (games[places[each]] < filters.held_out_below) else fate
            fate = CHECK if filters.check & in_check(position, position.turn) else fate
            captures = filters.capture & is_capture(position, move)
            if filters.min_exchange > -_NEVER and captures:
                captures = static_exchange(position, move, gains) >= filters.min_exchange
            fate = CAPTURE if captures else fate
            counts[np.uint64(fate)] += 1
            records[np.uint64(selected)] = record
            selected += fate == wanted
    return selected


def select(
    records: np.ndarray, games: np.ndarray, filters: Filters, key: int, fate: int = KEPT, pawn: float = STOCKFISH_PAWN
) -> tuple[np.ndarray, np.ndarray]:
    """Move the records that are `KEPT`, or those `HELD_OUT`, to the front. Returns them, and the count of each fate.

    `games` has a 32-bit hash of each record's game, which decides whether it is held out. `key` seeds the chances, and
    `pawn` is the scores' unit.
    """
    counts = np.zeros(len(FATES), np.int64)
    return records[: _select(records, games, filters, float(pawn), np.uint64(key), fate, counts)], counts


def describe_drops(counts: np.ndarray) -> str:
    total = counts.sum()
    return ", ".join(f"{name} {count / total:.1%}" for name, count in zip(FATES, counts, strict=True) if count)
