"""The held-out positions, and the check that something is left to train on."""

from contextlib import closing
from dataclasses import dataclass

import numpy as np

from nnue.board.record import RECORD
from nnue.data.filters import FATES, HELD_OUT, KEPT, SKIPPED, describe_drops
from nnue.data.sources import Sources
from nnue.errors import UserError

_MOST_SURVEYED = 50_000_000  # positions; bounds start-up whatever the files' size
_SEED = 0  # not the run's, so that runs on the same files are judged on the same positions


@dataclass(frozen=True)
class Validation:
    records: np.ndarray
    share: float  # of games held out: the configured one, or 0 where that would leave nothing to train on
    counts: np.ndarray  # of the positions surveyed, by `FATES`


def hold_out(sources: Sources) -> Validation:
    """Read ranges from all over the files until the validation set is full."""
    config = sources.config
    wanted = config.validation_positions if config.validation_share else 0
    parts, counts = [np.empty(0, RECORD)], np.zeros(len(FATES), np.int64)
    with closing(sources.blocks(_SEED, [0], 0, config.validation_share, HELD_OUT)) as blocks:
        for block in blocks:
            parts.append(block.records.copy())
            counts += block.counts
            if (counts[HELD_OUT] >= wanted and counts[KEPT]) or counts.sum() >= _MOST_SURVEYED:
                break
    if counts[SKIPPED] + counts[KEPT]:
        return Validation(np.concatenate(parts)[:wanted], config.validation_share, counts)
    if counts[HELD_OUT]:
        counts[KEPT], counts[HELD_OUT] = counts[HELD_OUT], 0
        return Validation(parts[0], 0.0, counts)
    names = ", ".join(config.train)
    if not counts.any():
        raise UserError(f"{names}: holds no positions")
    raise UserError(
        f"{names}: all {counts.sum():,} positions read were filtered out ({describe_drops(counts)}); "
        "use other data or loosen data.filters"
    )
