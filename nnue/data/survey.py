"""A first look at a run's files: the piece-count filter's table, the held-out positions, and whether any are left."""

from contextlib import closing
from dataclasses import dataclass

import numpy as np

from nnue.board.position import MOST_MEN
from nnue.board.record import copy_records, count_men
from nnue.data.config import CENTIPAWNS
from nnue.data.filters import FATES, HELD_OUT, KEPT, Filters, describe_drops, prepare_filters
from nnue.data.sources import Source, Sources
from nnue.errors import UserError

_MOST_SURVEYED = 50_000_000  # positions; bounds start-up whatever the files' size
_SEED = 0  # not the run's, so that runs on the same files are judged on the same positions


@dataclass(frozen=True)
class Survey:
    filters: list[Filters]
    """For training, by source. They hold nothing out where that would leave nothing to train on."""
    held_out: np.ndarray
    counts: np.ndarray
    """Of the positions surveyed, by `FATES`. Random skipping has no part in it."""


def _seen_by_men(alone: Sources) -> np.ndarray:
    """Of a sample of a source's positions that pass every other filter, how many have each number of men."""
    seen, surveyed = np.zeros(MOST_MEN + 1, np.int64), 0
    filters = prepare_filters(alone.sources[0].config.filters, validation_share=0)._replace(keep=1.0)
    with closing(alone.blocks(_SEED, [0], 0, [filters], KEPT)) as blocks:
        for block in blocks:
            seen += np.bincount(count_men(block.records), minlength=len(seen))
            surveyed += int(block.counts.sum())
            if surveyed >= _MOST_SURVEYED:
                break
    return seen


def source_filters(source: Source, threads: int, validation_share: float) -> Filters:
    config = source.config.filters
    seen = _seen_by_men(Sources([source], CENTIPAWNS, threads)) if config.piece_count_weights else None
    return prepare_filters(config, validation_share, seen)


def survey(sources: Sources, validation_share: float, wanted: int) -> Survey:
    """Read ranges from all over the files until `wanted` positions are held out."""
    filters = [source_filters(each, sources.threads, validation_share) for each in sources.sources]
    wanted *= bool(validation_share)
    parts, counts = [], np.zeros(len(FATES), np.int64)
    with closing(sources.blocks(_SEED, [0], 0, [each._replace(keep=1.0) for each in filters], HELD_OUT)) as blocks:
        for block in blocks:
            parts.append(copy_records(block.records))
            counts += block.counts
            if (counts[HELD_OUT] >= wanted and counts[KEPT]) or counts.sum() >= _MOST_SURVEYED:
                break
    if counts[KEPT]:
        return Survey(filters, copy_records(*parts)[:wanted], counts)
    if counts[HELD_OUT]:
        counts[KEPT], counts[HELD_OUT] = counts[HELD_OUT], 0
        return Survey([each._replace(held_out_below=0) for each in filters], copy_records(), counts)
    names = ", ".join(name for source in sources.sources for name in source.config.files)
    if not counts.any():
        has_pgn = any(file.format.startswith("pgn") for source in sources.sources for file in source.files)
        raise UserError(f"{names}: holds no positions{' with a score in their comments' * has_pgn}")
    raise UserError(
        f"{names}: all {counts.sum():,} positions read were filtered out ({describe_drops(counts)}); "
        "use other data or loosen data.filters"
    )
