"""The dense layers after the first, on positions that are sorted by bucket. `starts` is as in `Buckets`."""

import numpy as np

from nnue.jit import jit_bare
from nnue.kernels.cpu.launch import launch
from nnue.kernels.cpu.rows import add_rows

_TILE = 128  # positions whose inputs stay in the first cache while each output passes over them


@jit_bare
def _multiply(start: int, stop: int, x: np.ndarray, matrices: np.ndarray, starts: np.ndarray, sums: np.ndarray) -> None:
    for bucket in range(len(matrices)):
        for position in range(max(start, starts[bucket]), min(stop, starts[bucket + 1])):
            add_rows(sums[position], None, matrices[bucket], None, x[position])


@jit_bare
def _add_outer(
    start: int, stop: int, left: np.ndarray, right: np.ndarray, starts: np.ndarray, sums: np.ndarray
) -> None:
    for bucket in range(len(sums)):
        for first in range(starts[bucket], starts[bucket + 1], _TILE):
            last = min(first + _TILE, starts[bucket + 1])
            for row in range(start, stop):
                add_rows(sums[bucket, row], sums[bucket, row], right[first:last], None, left[first:last, row])


@jit_bare
def _add_to(start: int, stop: int, target: np.ndarray, source: np.ndarray) -> None:
    for position in range(start, stop):
        add_rows(target[position], target[position], source[position : position + 1], None, None)


def add_to(target: np.ndarray, source: np.ndarray) -> None:
    """`target += source`, which NumPy does slowly for a few columns of a matrix."""
    launch(_add_to, len(target), 4 * target.size, target, source)


def multiply(x: np.ndarray, matrices: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Each position's `x` times its bucket's matrix, in the matrices' type."""
    sums = np.empty((len(x), matrices.shape[2]), matrices.dtype)
    launch(_multiply, len(x), len(x) * matrices[0].size, x, np.ascontiguousarray(matrices), starts, sums)
    return sums


def outer_sums(left: np.ndarray, right: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """[buckets, left's size * right's]: the outer products of each bucket's positions, added up."""
    sums = np.zeros((len(starts) - 1, left.shape[1], right.shape[1]), np.float32)
    right = np.ascontiguousarray(right, np.float32)
    launch(_add_outer, left.shape[1], left.size * right.shape[1], left, right, starts, sums)
    return sums.reshape(len(sums), -1)
