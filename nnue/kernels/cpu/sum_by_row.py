"""The sparse layer's backward pass: entries are sorted by row, and each row sums its own run."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from nnue.jit import jit
from nnue.kernels.cpu.launch import flat, launch
from nnue.kernels.shapes import ABSENT, RowSums


class Entries(NamedTuple):
    run_starts: np.ndarray  # [present rows + 2]; the last run is the bias's, with every sample
    run_samples: np.ndarray
    run_values: np.ndarray
    location: np.ndarray


def gradient_type(device: torch.device) -> torch.dtype:
    return torch.float32


@jit
def _sort_entries(indices: np.ndarray, values: np.ndarray | None, rows: int, packed: bool) -> Entries:
    samples, slots = indices.shape
    cursors = np.zeros(rows + 1, np.int64)
    for sample in range(samples):
        for row in indices[sample]:
            if row >= 0:
                cursors[row] += 1
            elif packed:
                break
    cursors[rows] = samples
    location, run_starts, runs = np.empty(rows + 1, np.int32), np.zeros(rows + 2, np.int64), 0
    for row in range(rows + 1):
        location[row] = runs if cursors[row] else ABSENT
        if cursors[row]:
            run_starts[runs + 1] = run_starts[runs] + cursors[row]
            cursors[row] = run_starts[runs]
            runs += 1
    run_samples, run_values = np.empty(run_starts[runs], np.int32), np.empty(run_starts[runs], np.float32)
    for sample in range(samples):
        run_samples[cursors[rows] + sample], run_values[cursors[rows] + sample] = sample, 1
        for slot in range(slots):
            row = indices[sample, slot]
            if row >= 0:
                run_samples[cursors[row]] = sample
                run_values[cursors[row]] = 1 if values is None else values[sample, slot]
                cursors[row] += 1
            elif packed:
                break
    return Entries(run_starts[: runs + 1], run_samples, run_values, location)


@jit
def _sum_by_row(start: int, stop: int, entries: Entries, gradient: np.ndarray, stride: int, sums: np.ndarray) -> None:
    """Takes the runs that start among the entries `start:stop`, so that threads get equal work."""
    starts, samples, values = entries.run_starts, entries.run_samples, entries.run_values
    for run in range(np.searchsorted(starts, start), np.searchsorted(starts, stop)):
        total, entry, end = sums[run], starts[run], starts[run + 1]
        total[:] = 0
        while entry + 4 <= end:  # four at a time, so that their cache misses overlap
            a, b = gradient[samples[entry] * stride :], gradient[samples[entry + 1] * stride :]
            c, d = gradient[samples[entry + 2] * stride :], gradient[samples[entry + 3] * stride :]
            of_a, of_b, of_c, of_d = values[entry], values[entry + 1], values[entry + 2], values[entry + 3]
            for column in range(len(total)):
                total[column] += (of_a * a[column] + of_b * b[column]) + (of_c * c[column] + of_d * d[column])
            entry += 4
        for last in range(entry, end):
            value, row = values[last], gradient[samples[last] * stride :]
            for column in range(len(total)):
                total[column] += value * row[column]


def sort_entries(
    indices: Tensor, values: Tensor | None, rows: int, dtype: torch.dtype, packed: bool = False, lazy: bool = False
) -> Entries:
    """All that `sum_by_row` needs to know of a batch. See `sum_rows` for `packed`."""
    return _sort_entries(indices.numpy(), None if values is None else values.detach().numpy(), rows, packed)


def sum_by_row(entries: Entries, gradient: Tensor) -> RowSums:
    """For each row, the sum of the [samples, width] `gradient` over its entries, times their values."""
    # From NumPy, which asks for huge pages: faulting in small ones takes as long as the sums do.
    sums = torch.from_numpy(np.empty((len(entries.run_starts), gradient.shape[1]), np.float32))
    count = len(entries.run_samples)
    launch(_sum_by_row, count, count * gradient.shape[1], entries, flat(gradient), gradient.stride(0), sums)
    return RowSums(sums, torch.from_numpy(entries.location))


def table_gradient(indices: Tensor, values: Tensor | None, rows: int, gradient: Tensor, deterministic: bool) -> Tensor:
    """[rows, width], from the [samples, width] gradient of `sum_rows`."""
    sums = sum_by_row(sort_entries(indices, values, rows, gradient.dtype), gradient)
    sums.sums[ABSENT] = 0
    return torch.from_numpy(sums.sums.numpy().take(sums.location[:rows].numpy(), axis=0))  # into huge pages too
