"""Dropping positions from decoded records, whatever format they came from."""

import numpy as np

from nnue.board.bits import as_int, mix
from nnue.board.position import in_check, is_capture
from nnue.board.record import NO_SCORE, result_of, unpack
from nnue.data.config import FilterConfig
from nnue.jit import jit

FATES = ("no score", "placeholder zero", "early ply", "capture", "check", "held out", "random skip", "kept")
"""What becomes of a record: the first of these that applies."""
UNSCORED, PLACEHOLDER, EARLY, CAPTURE, CHECK, HELD_OUT, SKIPPED, KEPT = range(len(FATES))

_PLACEHOLDER_AFTER = 100  # a zero is suspect after a score beyond this


@jit
def _select(
    records: np.ndarray,
    games: np.ndarray,
    counts: np.ndarray,
    wanted: int,
    placeholder_zero: bool,
    min_ply: int,
    capture: bool,
    check: bool,
    held_out_below: int,
    skip_below: int,
    key: np.uint64,
) -> int:
    selected, last_score, last_ply = 0, 0, -1
    for index in range(len(records)):
        record = records[index]
        position, score, ply = unpack(record), as_int(record["score"]), as_int(record["ply"])
        suspect = (score == 0) & (result_of(record) != 0) & (ply > last_ply) & (abs(last_score) > _PLACEHOLDER_AFTER)
        # Last reason first, each overriding the one before: selects, not branches.
        fate = SKIPPED if as_int(mix(key + np.uint64(index)) >> np.uint64(32)) < skip_below else KEPT
        fate = HELD_OUT if games[index] < held_out_below else fate
        fate = CHECK if check & in_check(position, position.turn) else fate
        fate = CAPTURE if capture & is_capture(position, as_int(record["move"])) else fate
        fate = EARLY if ply < min_ply else fate
        fate = PLACEHOLDER if placeholder_zero & suspect else fate
        fate = UNSCORED if score == NO_SCORE else fate
        last_score, last_ply = score if fate > PLACEHOLDER else last_score, ply
        counts[fate] += 1
        records[np.uint64(selected)] = record
        selected += fate == wanted
    return selected


def select(
    records: np.ndarray, games: np.ndarray, config: FilterConfig, validation_share: float, key: int, fate: int = KEPT
) -> tuple[np.ndarray, np.ndarray]:
    """Move the records that meet `fate` to the front. Returns them, and how many met each of `FATES`.

    `games` has a 32-bit hash of each record's game, which decides whether it is held out. `key` seeds random skipping.
    """
    counts = np.zeros(len(FATES), np.int64)
    switches = config.placeholder_zero, config.min_ply, config.capture, config.check
    shares = int(validation_share * 2**32), int(config.random_skip * 2**32)
    return records[: _select(records, games, counts, fate, *switches, *shares, np.uint64(key))], counts


def describe_drops(counts: np.ndarray) -> str:
    total = counts.sum()
    return ", ".join(f"{name} {count / total:.1%}" for name, count in zip(FATES, counts, strict=True) if count)
