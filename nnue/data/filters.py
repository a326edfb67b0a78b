"""Dropping positions from decoded records, whatever format they came from."""

import math
from typing import NamedTuple

import numpy as np

from nnue.board.bits import as_int, mix, popcount
from nnue.board.position import MOST_MEN, Position, in_check, is_capture, men, occupied, pawns, rooks
from nnue.board.record import NO_SCORE, result_of, unpack
from nnue.data.config import FilterConfig
from nnue.jit import inline, jit

FATES = (
    "no score",
    "placeholder zero",
    "early ply",
    "random skip",
    "soft ply",
    "piece count",
    "capture",
    "check",
    "simple eval",
    "win rate",
    "held out",
    "kept",
)
"""What becomes of a record: the first of these that applies. Cheap tests come first."""
UNSCORED, PLACEHOLDER, EARLY, SKIPPED, SOFT_PLY, PIECE_COUNT, CAPTURE, CHECK, SIMPLE_EVAL, WIN_RATE, HELD_OUT, KEPT = (
    range(len(FATES))
)

_PLACEHOLDER_AFTER = 100  # a zero is suspect after a score beyond this
_LEAST_KEPT = 0.025  # of the positions with the most over-represented number of men
_LAST_MODELLED_PLY = 240

# The win-rate model, in centipawns by ply: the score that wins half of its games, and how gently that rises.
_MOMENTS = np.arange(_LAST_MODELLED_PLY + 1) / 64
_EVEN_ODDS = np.polyval([-3.68389304, 30.07065921, -60.52878723, 149.53378557], _MOMENTS)
_SPREAD = 1.5 * np.polyval([-2.0181857, 15.85685038, -29.83452023, 47.59078827], _MOMENTS)


class Filters(NamedTuple):
    """A `FilterConfig` as compiled code takes it."""

    placeholder_zero: bool
    capture: bool
    check: bool
    win_rate: bool
    min_ply: int
    min_simple_eval: int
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
    switches = config.placeholder_zero, config.capture, config.check, config.win_rate
    limits = config.min_ply, config.min_simple_eval, int(validation_share * 2**32)
    return Filters(*switches, *limits, 1.0 - config.random_skip, by_ply, by_men)


@inline
def _simple_eval(position: Position) -> int:
    """Stockfish's count of material, for White."""
    type0, type1, type2, balance = position.type0, position.type1, position.type2, 0
    for colour in range(2):
        side = men(position, colour)
        material = 208 * popcount(side & pawns(position)) + 781 * popcount(side & type1 & ~(type0 | type2))
        material += 825 * popcount(side & type0 & type1) + 1276 * popcount(side & rooks(position))
        balance += (1 - 2 * colour) * (material + 2538 * popcount(side & type0 & type2))
    return balance


@inline
def result_chance(score: int, ply: int, result: int) -> float:
    """How likely the win-rate model finds this result."""
    moment, centipawns = min(ply, _LAST_MODELLED_PLY), min(max(100 * score / 208, -2000), 2000)
    if result:
        return 1 / (1 + math.exp((_EVEN_ODDS[moment] - result * centipawns) / _SPREAD[moment]))
    win = 1 / (1 + math.exp((_EVEN_ODDS[moment] - centipawns) / _SPREAD[moment]))
    return 1 - win - 1 / (1 + math.exp((_EVEN_ODDS[moment] + centipawns) / _SPREAD[moment]))


@jit
def _select(
    records: np.ndarray, games: np.ndarray, filters: Filters, key: np.uint64, wanted: int, counts: np.ndarray
) -> int:
    """In two passes over each stretch. Both choose by selects where they can, as these branches can't be predicted."""
    selected, last_score, last_ply, stretch = 0, 0, -1, 256
    places, draws = np.empty(stretch, np.uint64), np.empty(stretch)
    by_ply, by_men = filters.keep_by_ply, filters.keep_by_men
    for start in range(0, len(records), stretch):
        passed = 0
        for index in range(start, min(start + stretch, len(records))):
            record = records[np.uint64(index)]
            score, ply = as_int(record["score"]), as_int(record["ply"])
            suspect = (
                (score == 0) & (result_of(record) != 0) & (ply > last_ply) & (abs(last_score) > _PLACEHOLDER_AFTER)
            )
            # One random number serves all the chances: it must fall below their product.
            draw = as_int(mix(key + np.uint64(index)) >> np.uint64(11)) * 2.0**-53
            keep_ply = filters.keep * by_ply[np.uint64(min(ply, len(by_ply) - 1))]
            keep_men = keep_ply * by_men[np.uint64(popcount(occupied(unpack(record))))]
            fate = SKIPPED + (draw < filters.keep) + (draw < keep_ply) + (draw < keep_men)
            fate = EARLY if ply < filters.min_ply else fate
            fate = PLACEHOLDER if filters.placeholder_zero & suspect else fate
            fate = UNSCORED if score == NO_SCORE else fate
            last_score, last_ply = score if fate > PLACEHOLDER else last_score, ply
            counts[np.uint64(fate)] += fate < CAPTURE
            places[np.uint64(passed)], draws[np.uint64(passed)] = index, draw / keep_men
            passed += fate == CAPTURE
        for each in range(passed):
            record = records[places[each]]
            position = unpack(record)
            fate = HELD_OUT if games[places[each]] < filters.held_out_below else KEPT
            if filters.win_rate:
                chance = result_chance(as_int(record["score"]), as_int(record["ply"]), result_of(record))
                fate = WIN_RATE if draws[each] >= chance else fate
            if filters.min_simple_eval:
                fate = SIMPLE_EVAL if abs(_simple_eval(position)) < filters.min_simple_eval else fate
            fate = CHECK if filters.check & in_check(position, position.turn) else fate
            fate = CAPTURE if filters.capture & is_capture(position, as_int(record["move"])) else fate
            counts[np.uint64(fate)] += 1
            records[np.uint64(selected)] = record
            selected += fate == wanted
    return selected


def select(
    records: np.ndarray, games: np.ndarray, filters: Filters, key: int, fate: int = KEPT
) -> tuple[np.ndarray, np.ndarray]:
    """Move the records that are `KEPT`, or those `HELD_OUT`, to the front. Returns them, and the count of each fate.

    `games` has a 32-bit hash of each record's game, which decides whether it is held out. `key` seeds the chances.
    """
    counts = np.zeros(len(FATES), np.int64)
    return records[: _select(records, games, filters, np.uint64(key), fate, counts)], counts


def describe_drops(counts: np.ndarray) -> str:
    total = counts.sum()
    return ", ".join(f"{name} {count / total:.1%}" for name, count in zip(FATES, counts, strict=True) if count)
