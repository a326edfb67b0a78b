"""The sparse layer's backward pass: entries are sorted by row, and each row sums its own run."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from nnue.jit import jit, jit_bare
from nnue.kernels.cpu.launch import empty, launch, threads_for
from nnue.kernels.cpu.rows import BLOCK_BYTES, add_rows
from nnue.kernels.shapes import ABSENT, Buckets, RowSums

_STRIP = BLOCK_BYTES // 4  # columns in one pass over the entries, so that their part of the gradient stays in the cache
_SORTING_WORK = 8  # for each slot


class Entries(NamedTuple):
    run_starts: np.ndarray  # [rows + 2]; the last run is the bias's, with every sample
    run_samples: np.ndarray
    run_values: np.ndarray | None
    location: np.ndarray


def gradient_type(device: torch.device) -> torch.dtype:
    return torch.float32


@jit_bare
def _deal(
    start: int,
    stop: int,
    indices: np.ndarray,
    values: np.ndarray | None,
    packed: bool,
    cursors: np.ndarray,
    run_samples: np.ndarray,
    run_values: np.ndarray | None,
) -> None:
    """Each part of the samples moves its own `cursors` past its entries. It writes them too, if there is room."""
    samples, parts, bias, writes = len(indices), len(cursors), cursors.shape[1] - 1, len(run_samples) > 0
    for part in range(start, stop):
        places = cursors[part]
        for sample in range(samples * part // parts, samples * (part + 1) // parts):
            rows = indices[sample]
            for slot in range(len(rows) + 1):
                ended = slot == len(rows) or (packed and rows[slot] < 0)
                row = bias if ended else rows[slot]
                if row >= 0:
                    place = places[np.uint64(row)]
                    places[np.uint64(row)] = place + 1
                    if writes:
                        run_samples[np.uint64(place)] = sample
                        if values is not None and run_values is not None:
                            run_values[np.uint64(place)] = 1 if ended else values[sample, slot]
                if ended:
                    break


@jit
def _lay_out(cursors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Turn the counts of each part and row into the places where they start. Gives `run_starts` and `location`."""
    parts, rows = cursors.shape
    run_starts, location, runs, place = np.zeros(rows + 1, np.int64), np.empty(rows, np.int32), 0, 0
    for row in range(rows):
        for part in range(parts):
            cursors[part, row], place = place, place + cursors[part, row]
        run_starts[row + 1], present = place, place > run_starts[row]
        location[row] = runs if present else ABSENT
        runs += present
    return run_starts, location


@jit_bare
def _sum_by_row(
    start: int,
    stop: int,
    starts: np.ndarray,
    samples: np.ndarray,
    values: np.ndarray | None,
    places: np.ndarray,
    gradient: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Counts `start:stop` in entries, strip after strip, so that threads get equal work."""
    strips, count = max(sums.shape[1] // _STRIP, 1), len(samples)
    for strip in range(start // count, (stop - 1) // count + 1):
        first, last = strip * _STRIP, sums.shape[1] if strip == strips - 1 else (strip + 1) * _STRIP
        for row in range(len(places)):
            begin, end = starts[row], starts[row + 1]
            if begin < end and start <= strip * count + begin < stop:
                total = sums[places[row], first:last]
                if values is None:
                    add_rows(total, None, gradient[:, first:], samples[begin:end], None)
                else:
                    add_rows(total, None, gradient[:, first:], samples[begin:end], values[begin:end])


def sort_entries(
    indices: Tensor, values: Tensor | None, rows: int, dtype: torch.dtype, packed: bool = False, lazy: bool = False
) -> Entries:
    """All that `sum_by_row` needs to know of a batch. See `sum_rows` for `packed`."""
    work = _SORTING_WORK * indices.numel()
    cursors = np.zeros((threads_for(work), rows + 1), np.int64)

    def deal(count: int) -> tuple[np.ndarray, np.ndarray | None]:
        runs = np.empty(count, np.int32), None if values is None else np.empty(count, np.float32)
        launch(_deal, len(cursors), work, indices, values, packed, cursors, *runs)
        return runs

    deal(0)
    run_starts, location = _lay_out(cursors)
    return Entries(run_starts, *deal(run_starts[-1]), location)


def group_by_bucket(bucket: Tensor, buckets: int) -> Buckets:
    starts, order, _, _ = sort_entries(bucket.int()[:, None], None, buckets, torch.float32)
    return Buckets(bucket, torch.from_numpy(order[: len(bucket)]).long(), torch.from_numpy(starts[:-1]).int())


def _write_sums(entries: Entries, places: np.ndarray, gradient: Tensor, sums: Tensor) -> None:
    count, width = len(entries.run_samples), gradient.shape[1]
    gradient = gradient if gradient.stride(1) == 1 else gradient.contiguous()
    if count:
        launch(_sum_by_row, count * max(width // _STRIP, 1), count * width, *entries[:3], places, gradient, sums)


def sum_by_row(entries: Entries, gradient: Tensor) -> RowSums:
    """For each row, the sum of the [samples, width] `gradient` over its entries, times their values."""
    sums = empty(entries.location[-1] + 1, gradient.shape[1], torch.float32)
    _write_sums(entries, entries.location, gradient, sums)
    return RowSums(sums, torch.from_numpy(entries.location))


def table_gradient(indices: Tensor, values: Tensor | None, rows: int, gradient: Tensor, deterministic: bool) -> Tensor:
    """[rows, width], from the [samples, width] gradient of `sum_rows`."""
    sums = torch.from_numpy(np.zeros((rows, gradient.shape[1]), np.float32))  # the system clears the pages in use
    _write_sums(sort_entries(indices, values, rows, gradient.dtype), np.arange(rows, dtype=np.int32), gradient, sums)
    return sums
