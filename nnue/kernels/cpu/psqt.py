"""Each position's own bucket among the PSQT's [2 * positions, buckets] sums, ours first, and their gradient."""

import numpy as np

from nnue.jit import jit_bare
from nnue.kernels.cpu.launch import launch

_WORK = 32  # for each position, as each of its two rows is another cache line


@jit_bare
def _differences(start: int, stop: int, sums: np.ndarray, bucket: np.ndarray, differences: np.ndarray) -> None:
    for position in range(start, stop):
        differences[position] = sums[position, bucket[position]] - sums[len(bucket) + position, bucket[position]]


@jit_bare
def _spread(start: int, stop: int, slopes: np.ndarray, bucket: np.ndarray, gradient: np.ndarray) -> None:
    for position in range(start, stop):
        for column in range(gradient.shape[1]):
            gradient[position, column] = gradient[len(bucket) + position, column] = 0
        gradient[position, bucket[position]] = slopes[position]
        gradient[len(bucket) + position, bucket[position]] = -slopes[position]


def psqt_differences(sums: np.ndarray, bucket: np.ndarray) -> np.ndarray:
    differences = np.empty(len(bucket), sums.dtype)
    launch(_differences, len(bucket), len(bucket), sums, bucket, differences)
    return differences


def spread_psqt_gradient(slopes: np.ndarray, bucket: np.ndarray, gradient: np.ndarray) -> None:
    """Fill `gradient`, given that of the differences."""
    launch(_spread, len(bucket), _WORK * len(bucket), slopes, bucket, gradient)
