"""The sparse layer's forward pass."""

import numpy as np
import torch
from torch import Tensor

from nnue.jit import inline, jit_bare
from nnue.kernels.cpu.launch import Scratch, empty, launch
from nnue.kernels.cpu.rows import add_rows
from nnue.kernels.shapes import clamped_type

_STRIP_BYTES = 512  # of each row in one pass over the samples, so that the table's common rows stay in the cache


@inline
def _used(indices: np.ndarray, packed: bool) -> int:
    """How many slots to look at. They are counted without a branch, which would be mispredicted."""
    count = 0
    for slot in range(len(indices) * packed):
        count += indices[slot] >= 0
    return count if packed else len(indices)


@jit_bare
def _sum_rows(
    start: int,
    stop: int,
    table: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray | None,
    bias: np.ndarray,
    packed: bool,
    sums: np.ndarray,
) -> None:
    strip = _STRIP_BYTES // table.itemsize
    for first in range(0, table.shape[1], strip):
        for sample in range(start, stop):
            total, rows = sums[sample, first : first + strip], indices[sample, : _used(indices[sample], packed)]
            if values is None:
                add_rows(total, bias[first:], table[:, first:], rows, None)
            else:
                add_rows(total, bias[first:], table[:, first:], rows, values[sample])


@jit_bare
def _accumulate(
    start: int,
    stop: int,
    table: np.ndarray,
    indices: np.ndarray,
    bias: np.ndarray,
    ceiling: int,
    clamped: np.ndarray,
    strip: np.ndarray,
) -> None:
    top = np.int16(ceiling)
    for first in range(0, len(bias), strip.size):
        sums = strip[0, : len(bias) - first]
        for sample in range(start, stop):
            add_rows(sums, bias[first:], table[:, first:], indices[sample, : _used(indices[sample], True)], None)
            row = clamped[sample, first:]
            for column in range(len(sums)):
                row[column] = min(max(sums[column], np.int16(0)), top)


def sum_rows(
    table: Tensor, indices: Tensor, values: Tensor | None, bias: Tensor | None, packed: bool = False
) -> Tensor:
    """[samples, width] sums of a float32 or int32 table.

    Indices are int32 [samples, slots], in range or -1. `packed` promises that no index follows a -1.
    """
    width = table.shape[1]
    sums, bias = empty(len(indices), width, table.dtype), table.new_zeros(width) if bias is None else bias.contiguous()
    launch(_sum_rows, len(indices), indices.numel() * width, table.contiguous(), indices, values, bias, packed, sums)
    return sums


def accumulate(table: Tensor, indices: Tensor, bias: Tensor, ceiling: int) -> Tensor:
    """The sums of an int16 table, clamped to 0..`ceiling`, as `clamped_type`. The indices must be packed."""
    clamped = empty(len(indices), table.shape[1], clamped_type(ceiling))
    arguments = table, indices, bias.short(), ceiling, clamped, Scratch(1, _STRIP_BYTES // 2, torch.int16)
    launch(_accumulate, len(indices), indices.numel() * table.shape[1], *arguments)
    return clamped
