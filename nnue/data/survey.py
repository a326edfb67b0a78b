"""A first look at a run's files: the piece-count filter's table, the held-out positions, and whether any are left."""

from contextlib import closing
from dataclasses import dataclass

import numpy as np

from nnue.board.position import MOST_MEN
from nnue.board.record import RECORD
from nnue.data.filters import FATES, HELD_OUT, KEPT, Filters, describe_drops, prepare_filters
from nnue.data.sources import Sources
from nnue.errors import UserError

_MOST_SURVEYED = 50_000_000  # positions; bounds start-up whatever the files' size
_SEED = 0  # not the run's, so that runs on the same files are judged on the same positions


@dataclass(frozen=True)
class Survey:
    filters: Filters
    """For training. They hold nothing out where that would leave nothing to train on."""
    held_out: np.ndarray
    counts: np.ndarray
    """Of the positions surveyed, by `FATES`. Random skipping has no part in it."""


def _seen_by_men(sources: Sources) -> np.ndarray:
    """Of a sample of the positions that pass every other filter, how many have each number of men."""
    seen, surveyed = np.zeros(MOST_MEN + 1, np.int64), 0
    filters = prepare_filters(sources.config.filters, validation_share=0)._replace(keep=1.0)
    with closing(sources.blocks(_SEED, [0], 0, filters, KEPT)) as blocks:
        for block in blocks:
            occupied = block.records["type0"] | block.records["type1"] | block.records["type2"]
            seen += np.bincount(np.bitwise_count(occupied), minlength=len(seen))
            surveyed += int(block.counts.sum())
            if surveyed >= _MOST_SURVEYED:
                break
    return seen


def survey(sources: Sources) -> Survey:
    """Read ranges from all over the files until the validation set is full."""
    config = sources.config
    seen = _seen_by_men(sources) if config.filters.piece_count_weights else None
    filters = prepare_filters(config.filters, config.validation_share, seen)
    wanted = config.validation_positions if config.validation_share else 0
    parts, counts = [np.empty(0, RECORD)], np.zeros(len(FATES), np.int64)
    with closing(sources.blocks(_SEED, [0], 0, filters._replace(keep=1.0), HELD_OUT)) as blocks:
        for block in blocks:
            parts.append(block.records.copy())
            counts += block.counts
            if (counts[HELD_OUT] >= wanted and counts[KEPT]) or counts.sum() >= _MOST_SURVEYED:
                break
    if counts[KEPT]:
        return Survey(filters, np.concatenate(parts)[:wanted], counts)
    if counts[HELD_OUT]:
        counts[KEPT], counts[HELD_OUT] = counts[HELD_OUT], 0
        return Survey(filters._replace(held_out_below=0), parts[0], counts)
    names = ", ".join(config.train)
    if not counts.any():
        raise UserError(f"{names}: holds no positions")
    raise UserError(
        f"{names}: all {counts.sum():,} positions read were filtered out ({describe_drops(counts)}); "
        "use other data or loosen data.filters"
    )
