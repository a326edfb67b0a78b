"""Changing the order of more records than memory holds."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import groupby
from pathlib import Path

import numpy as np

from nnue.board.record import RECORD, continues_game, copy_records, take_records
from nnue.jit import jit

BLOCK = 1 << 18
_PILES = 64
_LONGEST_RUN = 1000  # records of a game that stay together


def _gathered(blocks: Iterator[np.ndarray], most: int) -> tuple[np.ndarray, bool]:
    """Records until there are more than `most`, and whether there were."""
    parts, count = [], 0
    for block in blocks:
        parts.append(block)
        count += len(block)
        if count > most:
            break
    return copy_records(*parts), count > most


def _read_pile(path: Path) -> Iterator[np.ndarray]:
    with path.open("rb") as file:
        while len(records := np.fromfile(file, RECORD, BLOCK)):
            yield records
    path.unlink()


def shuffled(
    blocks: Iterable[np.ndarray], most: int, folder: Path, generator: np.random.Generator
) -> Iterator[np.ndarray]:
    """Every order is as likely. Beyond `most` records they are dealt at random to piles on disk, each then shuffled."""
    blocks = iter(blocks)
    records, is_more = _gathered(blocks, most)
    if not is_more:
        order = generator.permutation(len(records))
        yield from (take_records(records, order[at : at + BLOCK]) for at in range(0, len(order), BLOCK))
        return
    with tempfile.TemporaryDirectory(prefix=".nnue-shuffle-", dir=folder) as scratch:
        paths = [Path(scratch, str(number)) for number in range(_PILES)]
        with ExitStack() as stack:
            files = [stack.enter_context(path.open("wb")) for path in paths]
            while len(records):
                for part in np.split(records, range(BLOCK, len(records), BLOCK)):
                    piles = generator.integers(_PILES, size=len(part), dtype=np.uint8)
                    dealt = take_records(part, np.argsort(piles, kind="stable"))
                    for file, pile in zip(
                        files, np.split(dealt, np.bincount(piles, minlength=_PILES).cumsum()), strict=False
                    ):
                        file.write(pile.data)
                records, _ = _gathered(blocks, min(most, BLOCK))
        for path in paths:
            yield from shuffled(_read_pile(path), most, Path(scratch), generator)


@jit
def _keep_games_together(records: np.ndarray, keys: np.ndarray) -> None:
    run = 0
    for index in range(1, len(records)):
        joined = records[index - 1]["move"] != 0 and continues_game(records[index - 1], records[index])
        run = run + 1 if joined and run < _LONGEST_RUN else 0
        keys[index] = keys[index - 1] if run else keys[index]


def _keyed(blocks: Iterable[tuple[np.ndarray, float]], by_game: bool) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each record with how far through its file it is."""
    done = 0.0
    for share, group in groupby(blocks, key=lambda block: block[1]):
        if len(records := copy_records(*(records for records, _ in group))):
            keys = done + (share - done) * (np.arange(len(records)) + 0.5) / len(records)
            if by_game:
                _keep_games_together(records, keys)
            yield records, keys
            done = share


def interleaved(
    sources: Sequence[Iterable[tuple[np.ndarray, float]]], by_game: bool
) -> Iterator[tuple[np.ndarray, float]]:
    """Each source keeps its order, and is spread evenly over the whole. Blocks come with the share that is done."""
    streams = [_keyed(source, by_game) for source in sources]
    held = {stream: block for stream in streams if (block := next(stream, None))}
    while held:
        reached = min(keys[-1] for _, keys in held.values())
        parts, part_keys = [], []
        for stream, (records, keys) in list(held.items()):
            taken = np.searchsorted(keys, reached, side="right")
            parts.append(records[:taken])
            part_keys.append(keys[:taken])
            held[stream] = records[taken:], keys[taken:]
            if taken == len(keys):
                del held[stream]
                held |= {stream: block} if (block := next(stream, None)) else {}
        yield take_records(copy_records(*parts), np.argsort(np.concatenate(part_keys), kind="stable")), reached
